include(${CMAKE_CURRENT_LIST_DIR}/embed.cmake)
foreach(folder expression binding runtime export)
    tileroll_embed(tileroll_lib portable_${folder} source/${folder}/portable *.hpp)
endforeach()
