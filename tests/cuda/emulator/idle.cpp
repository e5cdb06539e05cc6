// What a warm call asks of CUDA, doing nothing and costing next to nothing. There is one device.
extern "C" {

extern struct PyObject _Py_NoneStruct;
void Py_IncRef(PyObject*);

long launches;

int launch() { return ++launches, 0; }
int get_device() { return 0; }
int get_context(unsigned long* context) { return *context = FIRST_CONTEXT, 0; }

PyObject* nothing() {
  Py_IncRef(&_Py_NoneStruct);
  return &_Py_NoneStruct;
}

// A flag that is read back says that no cell has failed.
PyObject* give_zeros(void* target, void*, unsigned long size) {
  __builtin_memset(target, 0, size);
  return nothing();
}
}
