//! ggml wants a macro for each of 49 pairs of types, and a source for each pair that is built. All
//! else is in Cargo.toml.

const TYPES: [&str; 7] = ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "bf16", "f16"];
const DEFAULT_TYPES: [&str; 4] = ["q4_0", "q8_0", "bf16", "f16"];
const INSTANCES: &str = "ggml/src/ggml-cuda/template-instances";

fn main() {
    let mut build = hip_build::Build::from_manifest();
    for (key, value) in TYPES
        .iter()
        .flat_map(|key| TYPES.map(|value| (*key, value)))
    {
        let is_built = cfg!(feature = "flash-attention-all-quants")
            || (key == value && DEFAULT_TYPES.contains(&key));
        let name = format!("GGML_CUDA_FA_{key}_{value}").to_uppercase();
        build.define(&name, if is_built { "1" } else { "0" });
        if is_built {
            build.file(format!("{INSTANCES}/fattn-vec-instance-{key}-{value}.cu"));
        }
    }
    build.compile("ggml");
}
