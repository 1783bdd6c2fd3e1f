//! As many compilers run as cargo allows, and no more.

use hip_tests::*;

const COUNTING: &str =
    "echo + >>$root/log; sleep 0.2; $clang \"$@\"; status=$?; echo - >>$root/log; exit $status";

pub fn most_at_once(p: &Project) -> i32 {
    let log = std::fs::read_to_string(p.root.join("log")).unwrap();
    std::fs::remove_file(p.root.join("log")).unwrap();
    let count = |running: &mut i32, line: &str| {
        *running += if line == "+" { 1 } else { -1 };
        Some(*running)
    };
    log.lines().scan(0, count).max().unwrap()
}

fn counted(hip: Hip) -> Project {
    let mut p = Project::new(hip).with_own_cache();
    p.wrap_compiler(COUNTING);
    p
}

on!(one_crate_keeps_each_job_busy: hip7);
fn one_crate_keeps_each_job_busy(hip: Hip) {
    let p = counted(hip);
    for jobs in [1, 2, 4] {
        for name in ["a", "b", "c"] {
            p.app.probe(name, &jobs.to_string()).prints(&[], &[name]);
        }
        assert_eq!(p.results_of(&format!("build -j{jobs}")), [jobs]);
        assert_eq!(most_at_once(&p), jobs);
    }
}

on!(several_crates_share_the_jobs: hip7);
fn several_crates_share_the_jobs(hip: Hip) {
    let mut p = counted(hip);
    let libraries = ["one", "two"].map(|name| p.library(name));
    p.app
        .depends_on(&["one", "two"])
        .prints(&["one", "two"], &["one_a", "two_a", "app_a"]);
    for jobs in [1, 2] {
        for package in libraries.iter().chain([&p.app]) {
            package
                .probe(&format!("{}_a", package.name), &jobs.to_string())
                .probe(&format!("{}_b", package.name), "0");
        }
        assert_eq!(p.results_of(&format!("hip build -j{jobs}")), [jobs; 3]);
        assert_eq!(most_at_once(&p), jobs);
    }
}

on!(tokens_come_back_after_success_and_failure: hip7);
fn tokens_come_back_after_success_and_failure(hip: Hip) {
    let mut p = counted(hip);
    let server = jobserver::Client::new(2).unwrap();
    p.app.settings("rdc = true").probe("a", "1").probe("b", "2");
    for (value, succeeds) in [("3", true), ("no such thing", false)] {
        p.app.probe("c", value).probe("d", value).probe("e", value);
        let mut script = p.script_command("out");
        server.configure(&mut script);
        assert_eq!(script.run().status.success(), succeeds);
        assert_eq!((most_at_once(&p), server.available().unwrap()), (3, 2));
    }
}

on!(llds_threads_keep_to_the_jobs_that_it_holds: hip7);
fn llds_threads_keep_to_the_jobs_that_it_holds(hip: Hip) {
    let mut p = Project::new(hip).with_own_cache();
    let kernels: String = (0..8)
        .map(|index| format!("PROBE(k{index}, {index})\n"))
        .collect();
    p.app.settings("rdc = true").source("a", &kernels);
    let strace = [
        "strace",
        "-f",
        "-e",
        "trace=sched_setaffinity,execve",
        "-s",
        "200",
    ];
    let log = p
        .through(&strace, p.script_command("out").env("NUM_JOBS", "1"))
        .run()
        .messages();
    let (before, link) = log.rsplit_once("lld\", [").unwrap();
    assert!(link.lines().next().unwrap().contains("\"--threads=1\""));
    // Only partitions ignore that option, and clang 23 asks for none.
    if hip.llvm >= 23 {
        return;
    }
    let cpus = before
        .rsplit_once("sched_setaffinity(")
        .unwrap()
        .1
        .split(['[', ']'])
        .nth(1)
        .unwrap();
    assert_eq!(cpus.split(' ').count(), 1, "{cpus}");
}
