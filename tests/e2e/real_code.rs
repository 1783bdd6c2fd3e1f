//! Code that was not written for these tests takes the fast path, and comes out as the driver
//! builds it.

use hip_tests::*;

on!(ggml_with_its_common_header_named: hip6, hip7);
fn ggml_with_its_common_header_named(hip: Hip) {
    let mut p = Project::new(hip);
    // One starts with a header of its own, and the other with one that the common header starts
    // with too.
    let is_chosen = |source: &ggml::Source| ["scale", "opt-step-sgd"].contains(&source.name);
    let sources: Vec<ggml::Source> = ggml::LIGHT.iter().copied().filter(is_chosen).collect();
    ggml::write_package(&mut p.app, &sources, &ggml::precompile_setting());
    p.cargo("hip build --offload-arch gfx90a").ok();
    let steps = p.journal().steps;
    let layers = steps
        .iter()
        .filter(|step| step.role == Role::Compile)
        .map(|step| &*steps[step.pch.unwrap()].subject);
    assert_eq!(layers.collect::<Vec<_>>(), [ggml::COMMON_HEADER; 4]);
    p.verify();
}
