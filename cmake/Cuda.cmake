# Finds CUDA's headers: NVIDIA's wheels where the set-up has put them in .deps/cuda, else an installed toolkit.
# Nothing links against CUDA: its libraries are loaded on first use.
# Run as a script (cmake -P), this file only tells by its exit code whether there are headers to be found.
cmake_policy(VERSION 3.25)

get_filename_component(cuda_wheels ${CMAKE_CURRENT_LIST_DIR}/../.deps/cuda/nvidia/cu13 ABSOLUTE)
set(cuda_headers cuda.h cuda_occupancy.h nvrtc.h cupti_activity.h cublasLt.h crt/host_defines.h)

# Sets RESULT to ROOT's include folders if they hold every header, of CUDA 12 or later.
function(fuselens_cuda_folders root result)
    file(GLOB folders ${root}/include ${root}/extras/CUPTI/include)
    foreach(header IN LISTS cuda_headers)
        list(TRANSFORM folders APPEND /${header} OUTPUT_VARIABLE candidates)
        file(GLOB found ${candidates} "")
        if(NOT found)
            return()
        endif()
    endforeach()
    file(STRINGS ${root}/include/cuda.h version REGEX "^#define CUDA_VERSION")
    string(REGEX MATCH "[0-9]+" version "${version}")
    if(version GREATER_EQUAL 12000)
        set(${result} ${folders} PARENT_SCOPE)
    endif()
endfunction()

foreach(root ${cuda_wheels} $ENV{CUDA_HOME} $ENV{CUDA_PATH} /usr/local/cuda /opt/cuda /usr)
    fuselens_cuda_folders(${root} cuda_folders)
    if(cuda_folders)
        set(cuda_root ${root})
        break()
    endif()
endforeach()
if(NOT cuda_folders)
    list(JOIN cuda_headers ", " wanted)
    message(FATAL_ERROR "No CUDA 12 or later with ${wanted} was found. Set CUDA_HOME, or run packaging/setup.sh.")
endif()
if(CMAKE_SCRIPT_MODE_FILE)
    return()
endif()

message(STATUS "CUDA headers: ${cuda_root}")
add_library(fuselens_cuda_headers INTERFACE)
target_include_directories(fuselens_cuda_headers SYSTEM INTERFACE ${cuda_folders})

# With no toolkit on the machine, an installed tree must bring the libraries along. A wheel depends on them instead.
if(cuda_root STREQUAL cuda_wheels AND NOT SKBUILD)
    install(DIRECTORY ${cuda_wheels}/lib/ DESTINATION lib/fuselens/cuda FILES_MATCHING
            REGEX "/lib((nvrtc|nvrtc-builtins|cupti|cublasLt)\\.so\\.[0-9.]+|nvperf_(host|target)\\.so)$"
            PATTERN cmake EXCLUDE)
endif()
