//! `cargo hip inspect`.

use hip_tests::*;

const KERNELS: &str = "#include <hip/hip_runtime.h>
    template <int Bytes, int Threads> __launch_bounds__(Threads) __global__ void with_lds(char *x) {
        __shared__ volatile char tile[Bytes];
        tile[threadIdx.x] = *x;
        *x = tile[*x];
    }
    template __global__ void with_lds<40000, 256>(char *);
    template __global__ void with_lds<20000, 64>(char *);
    template __global__ void with_lds<9000, 128>(char *);
    __global__ void light(int *x) { *x = 1; }
    __launch_bounds__(64) __global__ void vgprs_100() { asm volatile(\"\" ::: \"v99\"); }
    __launch_bounds__(64) __global__ void vgprs_200() { asm volatile(\"\" ::: \"v199\"); }
    __launch_bounds__(64) __global__ void sgprs_100() { asm volatile(\"\" ::: \"s99\"); }
    __attribute__((amdgpu_num_vgpr(16))) __global__ void spilling(volatile float *x) {
        float all[48];
        #pragma unroll
        for (int i = 0; i < 48; i++) all[i] = x[i + threadIdx.x];
        #pragma unroll
        for (int i = 0; i < 48; i++) x[i] = all[47 - i];
    }";

on!(figures_agree_with_clangs_own: hip6, hip7);
fn figures_agree_with_clangs_own(hip: Hip) {
    let mut p = Project::new(hip);
    // LLVM 19 assumes the largest workgroup, which on gfx908 is not the best.
    let archs = format!(
        "archs = [\"gfx90a gfx1030 gfx1100 {}\"]",
        if hip.llvm < 20 { "gfx942" } else { "gfx908" }
    );
    p.app.settings(&format!(
        "{archs}\noutput = \"module\"\ndevice-flags = [\"-Rpass-analysis=kernel-resource-usage\"]"
    ));
    p.app.write("kernels/a.hip", KERNELS);
    p.run_script().ok();
    let report = p.cargo("hip inspect ../out/kernels.hipfb --json").json();
    for (code, step) in report["code_objects"].as_array().unwrap().iter().zip(
        p.journal()
            .steps
            .iter()
            .filter(|step| step.role == Role::Compile),
    ) {
        let remarks = p
            .command(&step.command[0])
            .args(&step.command[1..])
            .run()
            .messages();
        assert_eq!(
            (
                code["arch"].as_str().unwrap(),
                code["kernels"].as_array().unwrap().len()
            ),
            (&*step.pass.to_string(), 8)
        );
        for kernel in code["kernels"].as_array().unwrap() {
            let own = remarks
                .split_once(&format!("Name: {} ", kernel["symbol"].as_str().unwrap()))
                .unwrap()
                .1;
            let figures = [
                ("occupancy", "[waves/SIMD]"),
                ("lds_bytes", "[bytes/block]"),
                ("scratch_bytes", "[bytes/lane]"),
                ("sgprs", "SGPRs"),
                ("vgpr_spills", "VGPRs Spill"),
            ];
            // The manual promises clang 22's figure, and 23 counts scalar registers differently.
            let differs = hip.llvm > 22 && kernel["name"].as_str().unwrap().starts_with("sgprs");
            for (key, label) in &figures[usize::from(differs)..] {
                let theirs = own
                    .split_once(&format!("{label}: "))
                    .unwrap()
                    .1
                    .split(' ')
                    .next()
                    .unwrap();
                assert_eq!(
                    kernel[key].to_string(),
                    theirs,
                    "{key} of {} on {}",
                    kernel["name"],
                    step.pass
                );
            }
        }
    }
    p.cargo("hip inspect ../out/kernels.hipfb --deny spills")
        .fails_with(&["spilling(float volatile*) [gfx90a] spills"]);
}

on!(reads_every_kind_of_file_whoever_built_it: hip7);
fn reads_every_kind_of_file_whoever_built_it(hip: Hip) {
    let mut p = Project::with_two_archs(hip);
    p.app
        .settings("rdc = true\nmllvm = [\"-amdgpu-kernarg-preload-count=16\"]")
        .probe("a", "1")
        .prints(&[], &["a"])
        .source(
            "b",
            "namespace n { __attribute__((amdgpu_max_num_work_groups(8, 4, 2))) static __global__ \
         void limited(float) {} }
         void *keep = (void *)n::limited;",
        );
    let table = p.cargo("hip inspect --deny spills --deny scratch").ok();
    insta::assert_snapshot!("inspect", table);
    p.cargo("build").ok();
    let inspect = |line: &str| p.cargo(&format!("hip inspect {line}"));
    assert_eq!(
        inspect("../target/debug/app --extract ../parts").ok(),
        table
    );
    assert_eq!(
        inspect("../parts/gfx942-1.hsaco").ok(),
        inspect("../target/debug/app --offload-arch gfx942").ok()
    );
    assert!(
        inspect("--asm a_kernel")
            .ok()
            .contains("; a_kernel(int*) [gfx942]\n\t")
    );

    for options in [
        "-c",
        "--cuda-device-only -c",
        "--offload-compress -c",
        "--offload-compress --cuda-device-only -c",
        "-shared",
    ] {
        let mut driver = hip.driver();
        driver
            .args(options.split(' '))
            .args([
                "--offload-arch=gfx1100",
                "kernels/a.hip",
                "-o",
                "theirs",
                "-no-hip-rt",
            ])
            .current_dir(&p.app.dir)
            .ok();
        assert!(
            inspect("theirs").ok().starts_with("gfx1100: 1 kernel\n"),
            "{options}"
        );
        let bytes = std::fs::read(p.app.dir.join("theirs")).unwrap();
        std::fs::write(p.app.dir.join("theirs"), &bytes[..bytes.len() * 3 / 4]).unwrap();
        inspect("theirs").fails_with(&["cannot inspect theirs", "truncated or corrupt"]);
    }
    inspect("Cargo.toml").fails_with(&["not a program"]);
    inspect("/bin/sh").fails_with(&["no AMD GPU code"]);

    std::fs::copy(p.program(), p.root.join("old")).unwrap();
    assert_eq!(inspect("--diff ../old").ok(), "No kernel changed.\n");
    p.app
        .probe("a", "out[1] * 3")
        .source("b", "__global__ void fresh() {}");
    insta::assert_snapshot!(
        "inspect-diff",
        inspect("--diff ../old --offload-arch gfx90a").ok()
    );
}
