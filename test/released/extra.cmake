add_dependencies(test_released tileroll)
target_compile_definitions(test_released PRIVATE TILEROLL_CLIENT="$<TARGET_FILE:tileroll>")
