//! Raw bindings to a little of ggml, built with its HIP back end.
//!
//! A published crate would generate all of them with bindgen, from `Build::resolved_includes` and
//! `Build::resolved_defines`.

use std::ffi::{c_int, c_void};

pub type Backend = *mut c_void;
pub type Buffer = *mut c_void;
pub type Context = *mut c_void;
pub type Graph = *mut c_void;
pub type Tensor = *mut c_void;

pub const TYPE_F32: c_int = 0;
pub const STATUS_SUCCESS: c_int = 0;

#[repr(C)]
pub struct InitParams {
    pub mem_size: usize,
    pub mem_buffer: *mut c_void,
    pub no_alloc: bool,
}

unsafe extern "C" {
    pub fn ggml_init(params: InitParams) -> Context;
    pub fn ggml_free(context: Context);
    pub fn ggml_new_tensor_1d(context: Context, of_type: c_int, length: i64) -> Tensor;
    pub fn ggml_scale_bias(context: Context, a: Tensor, scale: f32, bias: f32) -> Tensor;
    pub fn ggml_new_graph(context: Context) -> Graph;
    pub fn ggml_build_forward_expand(graph: Graph, tensor: Tensor);

    pub fn ggml_backend_cuda_get_device_count() -> c_int;
    pub fn ggml_backend_cuda_init(device: c_int) -> Backend;
    pub fn ggml_backend_free(backend: Backend);
    pub fn ggml_backend_alloc_ctx_tensors(context: Context, backend: Backend) -> Buffer;
    pub fn ggml_backend_buffer_free(buffer: Buffer);
    pub fn ggml_backend_tensor_set(tensor: Tensor, data: *const c_void, offset: usize, size: usize);
    pub fn ggml_backend_tensor_get(tensor: Tensor, data: *mut c_void, offset: usize, size: usize);
    pub fn ggml_backend_graph_compute(backend: Backend, graph: Graph) -> c_int;
}
