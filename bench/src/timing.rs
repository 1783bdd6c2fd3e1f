//! Takes samples. Tools take turns, so that a busy spell on the machine slows them all.

use std::time::Instant;

pub const ROUNDS: usize = 5;
/// No round starts once the subjects have taken this many seconds each, on average.
const PATIENCE: f64 = 40.0;

pub fn seconds(work: impl FnOnce()) -> f64 {
    let clock = Instant::now();
    work();
    clock.elapsed().as_secs_f64()
}

/// Samples each subject once a round, and returns each one's median.
pub fn medians<T>(
    subjects: &mut [T],
    rounds: usize,
    mut sample: impl FnMut(&mut T) -> f64,
) -> Vec<f64> {
    let mut samples = vec![Vec::new(); subjects.len()];
    for _ in 0..rounds {
        for (subject, samples) in subjects.iter_mut().zip(&mut samples) {
            samples.push(sample(subject));
        }
        if samples.iter().flatten().sum::<f64>() >= PATIENCE * subjects.len() as f64 {
            break;
        }
    }
    samples.into_iter().map(median).collect()
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    (samples[samples.len() / 2] + samples[(samples.len() - 1) / 2]) / 2.0
}
