# The engine uses no Qt, Python or SQLite. Each library may use those above it.

fuselens_library(ir FOLDERS ir LINKS fmt::fmt fuselens_resources)

# The Report, the Definition and the process messages, with their JSON forms.
fuselens_library(report FOLDERS report LINKS fuselens_ir nlohmann_json::nlohmann_json)

# What a reader gives up before it runs a script.
find_library(SECCOMP_LIBRARY seccomp REQUIRED)
fuselens_library(confinement FOLDERS confinement LINKS fuselens_ir ${SECCOMP_LIBRARY})

# Definition to Graph.
fuselens_library(bind FOLDERS bind bind/ops LINKS fuselens_ir fuselens_report)

# Kernels for scans, sorts and scatters.
fuselens_library(templates FOLDERS codegen/templates LINKS fuselens_ir)

# Definitions and Cases as text for other programs.
fuselens_library(export FOLDERS export LINKS fuselens_bind)

# Graph to Plan.
fuselens_library(compiler FOLDERS index passes lowering schedulers segmenter codegen plan LINKS fuselens_templates)

# Compiling and running Plans.
fuselens_library(runtime FOLDERS runtime LINKS fuselens_ir fuselens_cuda_headers Threads::Threads ${CMAKE_DL_LIBS})

# The float64 reference, and the judge.
fuselens_library(reference FOLDERS reference LINKS fuselens_runtime)
set_source_files_properties(reference/host_machine.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-math-errno")

# A Plan as a CUDA project that needs no Fuselens.
fuselens_library(standalone FOLDERS standalone LINKS fuselens_reference fuselens_report)

# Timing, and the pipeline that serves a Request.
fuselens_library(profiler FOLDERS profiler LINKS fuselens_runtime fuselens_report)
fuselens_library(runner FOLDERS runner
    LINKS fuselens_export fuselens_compiler fuselens_profiler fuselens_standalone)
