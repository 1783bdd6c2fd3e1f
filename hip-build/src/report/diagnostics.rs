//! Turns the logs of many passes into one message each, with the passes that it applies to.

use std::collections::HashMap;

use crate::base::error::{Error, Result};
use crate::config::Config;
use crate::exec::Report;
use crate::graph::action::Failure;
use crate::graph::{Graph, Need, Step};
use crate::product::signatures;
use crate::toolchain::{cures, log};

struct Message {
    text: String,
    passes: Vec<String>,
}

struct Failed<'a> {
    step: &'a Step,
    failure: &'a Failure,
    log: &'a str,
}

/// Fails if a required step failed. Adds what the steps printed to `warnings`, or to the error.
pub fn conclude(
    config: &Config,
    graph: &Graph,
    reports: &[Report],
    warnings: &mut Vec<String>,
) -> Result<()> {
    let mut failed = Vec::new();
    for (step, report) in graph.steps.iter().zip(reports) {
        if let (Need::Required, Some(failure)) = (step.need, &report.failure) {
            let log = &report.log;
            failed.push(Failed { step, failure, log });
        }
    }
    let messages = messages(graph, reports);
    let built_in_error = match failed.first() {
        None => None,
        // A built-in step's error is complete as it is.
        Some(Failed {
            step: Step { command: None, .. },
            failure: Failure::Error(error),
            ..
        }) => Some(error),
        Some(first) => return Err(tool_error(config, first, &failed).after(&messages.join("\n"))),
    };
    warnings.extend(messages);
    for report in reports {
        warnings.extend_from_slice(&report.warnings);
    }
    built_in_error.map_or(Ok(()), |error| Err(error.clone()))
}

/// Each distinct message that the required steps printed, in order.
fn messages(graph: &Graph, reports: &[Report]) -> Vec<String> {
    let mut messages: Vec<Message> = Vec::new();
    let mut indices: HashMap<String, usize> = HashMap::new();
    for (step, report) in graph.steps.iter().zip(reports) {
        if step.need != Need::Required {
            continue;
        }
        for diagnostic in log::diagnostics(&report.log) {
            let index = *indices.entry(diagnostic.identity()).or_insert_with(|| {
                messages.push(Message {
                    text: graph.roots.local_message(&diagnostic.text()),
                    passes: Vec::new(),
                });
                messages.len() - 1
            });
            let pass = step.pass.to_string();
            if !messages[index].passes.contains(&pass) {
                messages[index].passes.push(pass);
            }
        }
    }
    let render = |it: Message| format!("{}\n  (for {})", it.text, it.passes.join(", "));
    messages.into_iter().map(render).collect()
}

/// Names the first failure with every pass that it happened in, then the others. It gives the cures
/// for all.
fn tool_error(config: &Config, first: &Failed<'_>, failed: &[Failed<'_>]) -> Error {
    let Step { role, subject, .. } = first.step;
    let mut passes = Vec::new();
    let mut others: Vec<&Step> = Vec::new();
    let mut text = String::new();
    for Failed { step, failure, log } in failed {
        if step.subject == *subject && step.role == *role {
            passes.push(step.pass.to_string());
        } else if step.subject != *subject && others.iter().all(|it| it.subject != step.subject) {
            others.push(step);
        }
        text += &format!("{log}\n{failure}\n");
    }
    let mut message = format!("could not {role} {subject} for {}", passes.join(", "));
    if !first.failure.is_ordinary() {
        message += &format!(" ({})", first.failure);
    }
    for Step { role, subject, .. } in others {
        message += &format!("\n  nor {role} {subject}");
    }
    let complaints = cures::complaints_about_options(&text);
    let mut error = cures::point_at_flags(Error::new(message), &complaints, config.all_flags());
    let has_rust = first.step.inputs().into_iter().any(signatures::is_rust);
    if let Some(cure) = cures::for_link_with_rust(&text).filter(|_| has_rust) {
        error = error.help(cure);
    }
    for cure in cures::for_failure(&text, config.rdc) {
        error = error.help(cure);
    }
    error
}
