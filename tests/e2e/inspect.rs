//! `cargo hip inspect`.

use std::os::unix::ffi::OsStrExt;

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
    let of_program = inspect("../target/debug/app --extract ../parts").ok();
    let figures = |table: &str| -> Vec<String> {
        let rows = table.lines().filter(|row| row.starts_with("  "));
        let numbers = |row: &str| row.split_whitespace().take(13).collect();
        rows.map(numbers).collect()
    };
    assert_eq!(figures(&of_program), figures(&table));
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
    assert!(
        inspect("--diff ../old")
            .ok()
            .ends_with("\n\nNo kernel changed.\n")
    );
    p.app
        .probe("a", "out[1] * 3")
        .source("b", "__global__ void fresh() {}");
    insta::assert_snapshot!(
        "inspect-diff",
        inspect("--diff ../old --offload-arch gfx90a").ok()
    );
}

fn column(p: &Project, options: &str, key: &str) -> Vec<String> {
    let report = p.cargo(&format!("hip inspect --json {options}")).json();
    let code_objects = report["code_objects"].as_array().unwrap().iter();
    let kernels = code_objects.flat_map(|code| code["kernels"].as_array().unwrap());
    kernels.map(|it| it[key].as_str().unwrap().into()).collect()
}

on!(each_kernel_has_its_source: hip5, hip7, clang23);
fn each_kernel_has_its_source(hip: Hip) {
    const SAME: &str = "static __global__ void same(int *out) { *out = 1; }";
    let mut p = Project::new(hip);
    for name in ["a", "c"] {
        let launch = format!("int {name}() {{ return result_of(same); }}");
        p.app.source(name, &format!("{SAME}\n{launch}"));
    }
    p.app.source("d", "__global__ void late(int *) {}");
    for settings in ["", "rdc = true", "output = 'modules'", "output = 'module'"] {
        p.app.settings(settings);
        let mut sources = column(&p, "-k same", "source");
        sources.sort();
        assert_eq!(sources, ["kernels/a.hip", "kernels/c.hip"], "{settings}");
    }

    let mut base = p.library("base");
    base.links().settings("export = true").probe("x", "1");
    p.app
        .depends_on(&["base"])
        .settings("rdc = true\nimport = ['base']")
        .source(
            "b",
            "__global__ void late(int *); int b() { return result_of(late); }",
        );
    let mut sources = column(&p, "-k late -k x_kernel", "source");
    sources.dedup();
    assert_eq!(sources, ["kernels/d.hip", "base: kernels/x.hip"]);
}

on!(kernels_are_filtered_sorted_and_shown_with_their_lines: hip7);
fn kernels_are_filtered_sorted_and_shown_with_their_lines(hip: Hip) {
    let mut p = Project::new(hip);
    p.app
        .settings("debug = true")
        .write("kernels/a.hip", KERNELS);
    let names = |options: &str| {
        let table = p.cargo(&format!("hip inspect {options}")).ok();
        let rows = table
            .lines()
            .filter_map(|row| row.split_once("kernels/a.hip  "));
        let names: Vec<String> = rows.map(|(_, name)| name.into()).collect();
        assert_eq!(names, column(&p, options, "name"));
        names.join(" ")
    };
    assert_eq!(names("-k gprs"), "sgprs_100() vgprs_100() vgprs_200()");
    assert_eq!(names("-k vgprs --sort VGPR"), "vgprs_200() vgprs_100()");
    assert_eq!(
        names("-k light -k 200( --sort occupancy"),
        "vgprs_200() light(int*)"
    );
    p.cargo("hip inspect -k light --deny spills").ok();
    p.cargo("hip inspect -k light -k typo --deny spills")
        .fails_with(&["`typo`"]);

    let mut elsewhere = p.cargo_command("hip inspect --asm light");
    let code = elsewhere.current_dir(p.app.dir.join("src")).ok();
    assert!(
        code.contains("kernels/a.hip:10\n") && code.contains("{ *x = 1; }"),
        "{code}"
    );
    assert!(
        code.trim_end().lines().last().unwrap().contains("s_endpgm"),
        "{code}"
    );
}

on!(deny_fails_unless_it_checked_everything: hip7);
fn deny_fails_unless_it_checked_everything(hip: Hip) {
    const DENY: &str = "hip inspect --workspace --deny spills";
    let p = Project::new(hip);
    let mut other = p.library("other");
    other.probe("b", "2");
    p.app
        .probe("a", "1")
        .write(
            "../Cargo.toml",
            "[workspace]\nmembers = ['app', 'other']\nresolver = '2'",
        )
        .write("../Cargo.lock", &p.app.read("Cargo.lock"))
        .write("glue.cpp", "int glue() { return 1; }")
        .script("build();\nBuild::new().arch(\"gfx90a\").file(\"glue.cpp\").compile(\"glue\");");
    assert!(p.cargo(DENY).quietly().contains("gfx90a: 2 kernels"));

    other.settings("rdc = 'yes'");
    p.cargo(DENY).fails_with(&["other (kernels) failed"]);
    other.script("_ = Build::from_manifest().try_compile(\"kernels\");");
    p.cargo(DENY)
        .fails_with(&["other (kernels) was not built", "could not check"]);
    other
        .settings("required-features = ['gpu']")
        .tables("[features]\ngpu = []");
    p.cargo(DENY)
        .fails_with(&["required-features", "could not check"]);
    other.script("std::process::exit(1);");
    p.cargo(&format!("{DENY} -- --keep-going"))
        .fails_with(&["could not check"]);

    p.app.write("kernels/b.hip", KERNELS);
    p.cargo("build").ok();
    p.cargo("hip inspect ../target/debug/app -k light --deny spills --offload-arch gfx90a,gfx942")
        .fails_with(&["no code for gfx942", "could not check"]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut closed = p.cargo_command("hip inspect ../target/debug/app --deny scratch");
    closed.stdout(writer).run().fails_with(&["spilling"]);
}

on!(unusual_files_are_read_or_named: hip7);
fn unusual_files_are_read_or_named(hip: Hip) {
    let p = Project::new(hip);
    p.app.probe("a", "1").write("dummy", "\x03\x02\x23\x07");
    let tool = |name: &str, line: &str| {
        p.command(hip.tool(name)).args(line.split(' ')).ok();
    };
    let inspect = |line: &str| p.cargo(&format!("hip inspect {line}"));
    let mut driver = hip.driver();
    driver.args([
        "--offload-arch=gfx90a",
        "kernels/a.hip",
        "-shared",
        "-no-hip-rt",
        "-o",
        "a.so",
    ]);
    driver.current_dir(&p.app.dir).ok();
    let table = inspect("a.so --extract .").ok();

    tool("llvm-objcopy", "--strip-sections a.so stripped");
    p.command("ar").args(["rcT", "src/thin.a", "a.so"]).ok();
    for file in ["stripped", "src/thin.a"] {
        assert_eq!(inspect(file).quietly(), table, "{file}");
    }
    let name = std::ffi::OsStr::from_bytes(b"\xff.so");
    std::fs::rename(p.app.dir.join("stripped"), p.app.dir.join(name)).unwrap();
    assert_eq!(p.cargo_command("hip inspect").arg(name).ok(), table);

    tool(
        "clang-offload-bundler",
        "-type=o -output=mixed -input=dummy -input=gfx90a-1.hsaco \
         -targets=hip-spirv64-amd-amdhsa--amdgcnspirv,hip-amdgcn-amd-amdhsa--gfx90a",
    );
    let mixed = inspect("mixed");
    assert_eq!(mixed.stdout, table);
    mixed.warns(&["amdgcnspirv"]);
    inspect("mixed --deny spills").fails_with(&["could not check"]);

    tool(
        "llvm-objcopy",
        "--add-section=.rocm_kpack_ref=dummy /bin/sh split",
    );
    inspect("split").fails_with(&["kpack"]);
}
