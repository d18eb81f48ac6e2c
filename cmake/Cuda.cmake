# Finds CUDA's headers. Nothing links against CUDA: its libraries are loaded on first use.
find_path(FUSELENS_CUDA_INCLUDE_DIR nvrtc.h HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda
          PATH_SUFFIXES include REQUIRED)
add_library(fuselens_cuda_headers INTERFACE)
target_include_directories(fuselens_cuda_headers SYSTEM INTERFACE ${FUSELENS_CUDA_INCLUDE_DIR})
