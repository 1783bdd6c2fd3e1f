//! The device code is what clang's own driver makes.

use hip_tests::*;

const FLAGS: [&str; 4] = [
    "-ffast-math",
    "-DSCALE=3",
    "-mllvm",
    "-amdgpu-kernarg-preload-count=4",
];

fn through_driver(p: &Project, is_rdc: bool) -> Vec<CodeObject> {
    let archs = p.hip.archs.map(|arch| format!("--offload-arch={arch}"));
    let driver = || {
        let mut command = p.hip.driver();
        command
            .args(FLAGS)
            .args(&archs)
            .args(p.hip.linking_flag(is_rdc))
            .current_dir(&p.app.dir);
        command
    };
    let mut objects = Vec::new();
    for step in p
        .journal()
        .steps
        .iter()
        .filter(|step| step.subject.ends_with(".hip") && step.pass == Pass::Host)
    {
        let cuid = step
            .command
            .iter()
            .find(|word| word.starts_with("-cuid="))
            .unwrap();
        objects.push(p.root.join(format!("{}.o", objects.len())));
        driver()
            .args([cuid, "-c", &step.subject, "-o"])
            .arg(objects.last().unwrap())
            .ok();
    }
    if is_rdc {
        let linked = p.root.join("linked.so");
        driver()
            .args(["--hip-link", "-shared", "-no-hip-rt", "-o"])
            .arg(&linked)
            .args(objects)
            .ok();
        objects = vec![linked];
    }
    by_arch(
        objects
            .iter()
            .flat_map(|path| CodeObject::all_in(path))
            .collect(),
    )
}

/// The new driver's bundles have another order.
fn by_arch(mut objects: Vec<CodeObject>) -> Vec<CodeObject> {
    objects.sort_by_key(|object| object.arch.clone());
    objects
}

on!(with_and_without_rdc_and_precompiled_headers: hip6, hip7);
fn with_and_without_rdc_and_precompiled_headers(hip: Hip) {
    let mut p = Project::with_two_archs(hip);
    p.app.source(
        "a",
        "#include <cassert>
         static __constant__ float table[4] = {1, 2, 3, 4};
         extern \"C\" int set(float *to) { return hipMemcpyToSymbol(table, to, sizeof table); }
         template <class T> __global__ void wave(T *x, T y) { \
         x[threadIdx.x] = sinf(*x) / y * table[threadIdx.x & 3]; }
         template __global__ void wave<float>(float *, float);
         __global__ void checked(int *x) { assert(*x > SCALE); printf(\"%d\", std::min(*x, 4)); }",
    );
    p.app.probe("b", "SCALE * __popc(*out)");
    for is_rdc in [false, true] {
        p.app
            .settings(&format!("flags = {FLAGS:?}\nrdc = {is_rdc}"));
        let mut expected = None;
        for precompile in ["1", "0"] {
            p.script_command("out")
                .env("HIP_BUILD_PRECOMPILE", precompile)
                .env("HIP_BUILD_CACHE", "off")
                .ok();
            let used = p
                .journal()
                .steps
                .iter()
                .filter(|step| step.role == Role::Compile && step.pch.is_some())
                .count();
            assert_eq!(used, if precompile == "1" { 6 } else { 0 });
            let theirs: &Vec<CodeObject> =
                expected.get_or_insert_with(|| through_driver(&p, is_rdc));
            let ours = by_arch(p.code_objects());
            assert_eq!(
                (ours.len(), theirs.len()),
                if is_rdc { (2, 2) } else { (4, 4) }
            );
            for (ours, theirs) in ours.iter().zip(theirs) {
                assert_eq!(ours.arch, theirs.arch);
                let context = format!("{}, rdc {is_rdc}, precompile {precompile}", ours.arch);
                assert!(
                    ours.machine_code(hip) == theirs.machine_code(hip),
                    "{context}"
                );
                assert!(
                    precompile == "1" || ours == theirs,
                    "not byte for byte: {context}"
                );
            }
        }
    }
}
