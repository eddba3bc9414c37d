find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

# The headers come from build requirements, unless the environment names their directories. The XLA ones
# must be no newer than any JAX or TensorFlow that will load the module.
find_path(CTCX_DLPACK_INCLUDE dlpack/dlpack.h PATH_SUFFIXES tvm_ffi/include REQUIRED)
find_path(CTCX_XLA_INCLUDE xla/ffi/api/ffi.h PATH_SUFFIXES jaxlib/include REQUIRED)

set(python_sources
  python/buffer.cpp
  python/decoding.cpp
  python/descriptions.cpp
  python/metrics.cpp
  python/module.cpp
  python/ngram_model.cpp
  python/pattern.cpp
  python/prefix.cpp
  python/transcript.cpp)
pybind11_add_module(_core ${python_sources} tensorflow/op.cpp xla/handlers.cpp)
# pybind11's headers take most of each file's time, so those files are compiled as one.
set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_source_files_properties(${python_sources} PROPERTIES UNITY_GROUP python)
target_include_directories(_core SYSTEM PRIVATE ${CTCX_DLPACK_INCLUDE} ${CTCX_XLA_INCLUDE})
target_compile_definitions(_core PRIVATE CTCX_VERSION="${SKBUILD_PROJECT_VERSION_FULL}")
target_link_libraries(_core PRIVATE ctcx_core)
if(WIN32 OR APPLE)
  # Their linkers take archives' members in no fixed order, and the instruction sets rely on one.
  set_property(TARGET _core PROPERTY LINK_LIBRARY_OVERRIDE
               "WHOLE_ARCHIVE,ctcx_core,ctcx_baseline,ctcx_avx2,ctcx_avx512")
endif()
if(CTCX_CUDA STREQUAL "EMULATED")
  target_sources(_core PRIVATE ${PROJECT_SOURCE_DIR}/tests/emulation/faults.cpp
                               ${PROJECT_SOURCE_DIR}/tests/emulation/xla_runtime.cpp)
endif()
install(TARGETS _core LIBRARY DESTINATION ctcx)
