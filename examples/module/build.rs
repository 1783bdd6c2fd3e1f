fn main() {
    hip_build::build();

    // A real program would get this from its HIP bindings crate.
    if let Some(dir) = hip_build::Build::new()
        .toolchain()
        .ok()
        .as_ref()
        .and_then(|toolchain| toolchain.lib_dir())
    {
        let library = dir
            .join("libamdhip64.so")
            .canonicalize()
            .expect("the runtime");
        let dir = library.parent().expect("its folder").display();
        println!("cargo::rustc-link-search=native={dir}");
        println!("cargo::rustc-link-arg=-Wl,-rpath,{dir}");
        println!("cargo::rustc-link-lib=dylib=amdhip64");
    }
}
