# Each folder is one library, and uses only those in the rows above its own. `.ci/layers.py` holds the rows, and checks
# every include against them. The engine uses no Qt, Python or SQLite.

# Errors, the clock, files and other programs.
fuselens_library(platform LINKS Threads::Threads)

# The Graph; and what a reader gives up before it runs a script.
fuselens_library(ir LINKS fuselens_platform fuselens_resources)
find_library(SECCOMP_LIBRARY seccomp REQUIRED)
fuselens_library(confinement LINKS fuselens_platform ${SECCOMP_LIBRARY})

# The index algebra; and the Report, the Definition and the process messages, with their JSON forms.
fuselens_library(index LINKS fuselens_ir)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
find_library(B64_LIBRARY b64 REQUIRED)
fuselens_library(report LINKS fuselens_ir nlohmann_json::nlohmann_json ${UTF8PROC_LIBRARY} ${B64_LIBRARY})

# Definition to Graph; and the data that the compiler hands to the runtime.
fuselens_library(bind FOLDERS bind bind/ops LINKS fuselens_report)
fuselens_library(plan LINKS fuselens_report)

# Rewrites of a Graph; Definitions as scripts; and compiling kernels and running Plans.
fuselens_library(passes LINKS fuselens_index)
fuselens_library(export LINKS fuselens_bind fuselens_plan)
fuselens_library(runtime LINKS fuselens_plan fuselens_cuda_headers Threads::Threads ${CMAKE_DL_LIBS})

# Regions to scalar Programs; the float64 reference and its judge; and timing.
fuselens_library(lowering LINKS fuselens_passes fuselens_plan)
fuselens_library(reference LINKS fuselens_runtime)
fuselens_compile_apart(reference/host_machine.cpp -O2 -fno-math-errno)
fuselens_library(profiler LINKS fuselens_runtime)

# How a Program is spread over threads; and a Plan as a CUDA project that needs no Fuselens.
fuselens_library(schedulers LINKS fuselens_lowering)
fuselens_library(standalone LINKS fuselens_reference)

# Which ops share a kernel; and that kernel's CUDA.
fuselens_library(segmenter LINKS fuselens_schedulers)
fuselens_library(codegen FOLDERS codegen codegen/attention codegen/templates LINKS fuselens_schedulers)

# Graph to Plan, with no need of NVRTC.
fuselens_library(compiler LINKS fuselens_segmenter fuselens_codegen)

# The loops that compile or measure a Plan, and then try again.
fuselens_library(tuning LINKS fuselens_compiler fuselens_profiler)

# The pipeline that serves a Request.
fuselens_library(runner LINKS fuselens_export fuselens_standalone fuselens_tuning)
