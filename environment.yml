# Python, the benchmarks' peers, hipRTC 6.3, the oldest NVRTC and DLPack's header:
# micromamba create -f environment.yml
name: tileroll
channels: [conda-forge]
dependencies:
  - python=3.12
  - pip
  - nanobind=2.12
  - scikit-build-core
  - numpy
  - ml_dtypes
  - pytorch-cpu=2.13
  - torchvision
  - transformers=5
  - safetensors
  - pyyaml
  - onednn=3.13
  - libopenblas=*=openmp*
  - matplotlib-base
  - pytest
  - ruff=0.16
  - mypy=1.20
  - hip-runtime-amd=6.3
  - rocm-comgr=6.3
  - cuda-nvrtc=12.0
  - dlpack=1.3
