// All that CuPy's complex numbers take from Thrust, whose own header needs the CUDA toolkit.
#define THRUST_NAMESPACE_BEGIN namespace thrust {
#define THRUST_NAMESPACE_END }
