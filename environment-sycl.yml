# Intel's SYCL compiler, and an OpenCL runtime that makes the CPU a SYCL device. Both come under Intel's licence.
name: tileroll-sycl
channels: [conda-forge]
dependencies:
  - dpcpp_linux-64=2025.3.2
  - intel-opencl-rt=2025.3.2
