find_package(GTest REQUIRED)
include(GoogleTest)

fuselens_test(ir LINKS fuselens_ir)

# Reports, the store and the command line.
fuselens_test(report LINKS fuselens_report)

# Binding.

# The compiler.

# The runtime and the emulator.
add_subdirectory(emulator)
fuselens_test(runtime LINKS fuselens_emulator)
fuselens_test(profiler LINKS fuselens_emulator fuselens_profiler)

# The reference.

# The importers.
add_subdirectory(importers)

# The window.
