use std::path::PathBuf;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let generated = PathBuf::from(std::env::var("OUT_DIR")?).join("include");
    let weights = [1, 2, 1]
        .iter()
        .enumerate()
        .map(|(index, weight)| format!("#define WEIGHT_{index} {weight}\n"));
    std::fs::create_dir_all(&generated)?;
    std::fs::write(
        generated.join("blur_weights.h"),
        weights.collect::<String>(),
    )?;

    let mut build = hip_build::Build::from_manifest();
    build.include(&generated).compile("blur");

    // On docs.rs there is no toolchain to ask. bindgen would take
    // `build.toolchain()?.include_dir()`.
    println!(
        "cargo::rustc-env=BLUR_ARCHS={}",
        build.resolved_archs().unwrap_or_default().join(" ")
    );
    Ok(())
}
