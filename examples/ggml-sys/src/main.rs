//! Has ggml work out `2.5 * x + 1` on the first GPU.

use std::ptr::null_mut;

use ggml_sys::*;

fn main() {
    let mut values = [1.0f32, 2.0, 3.0, 4.0];
    let size = size_of_val(&values);
    // SAFETY: each handle is used between its creation and its release, and both tensors have the
    // size of `values`.
    unsafe {
        if ggml_backend_cuda_get_device_count() == 0 {
            println!("No AMD GPU was found, so no kernel ran.");
            return;
        }
        let backend = ggml_backend_cuda_init(0);
        let context = ggml_init(InitParams {
            mem_size: 1 << 20,
            mem_buffer: null_mut(),
            no_alloc: true,
        });
        let input = ggml_new_tensor_1d(context, TYPE_F32, values.len() as i64);
        let output = ggml_scale_bias(context, input, 2.5, 1.0);
        let graph = ggml_new_graph(context);
        ggml_build_forward_expand(graph, output);

        let buffer = ggml_backend_alloc_ctx_tensors(context, backend);
        ggml_backend_tensor_set(input, values.as_ptr().cast(), 0, size);
        assert_eq!(ggml_backend_graph_compute(backend, graph), STATUS_SUCCESS);
        ggml_backend_tensor_get(output, values.as_mut_ptr().cast(), 0, size);

        ggml_backend_buffer_free(buffer);
        ggml_free(context);
        ggml_backend_free(backend);
    }
    println!("{values:?}");
}
