//! Chooses which ready step starts next: the one with the longest chain whose memory fits.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::graph::StepId;

/// What a step is expected to take.
#[derive(Clone, Copy)]
pub struct Cost {
    pub millis: u64,
    pub memory: u64,
}

pub struct Queue {
    /// For each step, the milliseconds from its start to the end of all that waits for it.
    chain: Vec<u64>,
    memory: Vec<u64>,
    /// The bytes that were free before any step started.
    memory_at_start: u64,
    /// The sum of the running steps' expected peaks.
    reserved_memory: u64,
    running: usize,
    ready: BTreeSet<(Reverse<u64>, StepId)>,
}

impl Queue {
    /// `dependents` lists, for each step, the steps that wait for it.
    pub fn new(costs: &[Cost], dependents: &[Vec<StepId>], memory_at_start: u64) -> Self {
        let mut known = vec![None; costs.len()];
        let chain = (0..costs.len())
            .map(|id| chain_millis(id, costs, dependents, &mut known))
            .collect();
        Self {
            chain,
            memory: costs.iter().map(|cost| cost.memory).collect(),
            memory_at_start,
            reserved_memory: 0,
            running: 0,
            ready: BTreeSet::new(),
        }
    }

    /// For a step that is not in the queue yet.
    pub fn expect_longer(&mut self, id: StepId, millis: u64) {
        self.chain[id] += millis;
    }

    pub fn push(&mut self, id: StepId) {
        self.ready.insert((Reverse(self.chain[id]), id));
    }

    /// The step to start next. When nothing runs, any step fits.
    ///
    /// Reserved memory covers our own steps that have not reached their peak yet. `memory_now`
    /// covers other processes, such as the build scripts of other crates.
    pub fn peek(&self, memory_now: impl FnOnce() -> u64) -> Option<StepId> {
        let mut ready = self.ready.iter().map(|(_, id)| *id);
        if self.running == 0 || self.ready.is_empty() {
            return ready.next();
        }
        let unreserved = self.memory_at_start.saturating_sub(self.reserved_memory);
        let free = unreserved.min(memory_now());
        ready.find(|&id| self.memory[id] <= free)
    }

    pub fn start(&mut self, id: StepId) {
        self.ready.remove(&(Reverse(self.chain[id]), id));
        self.reserved_memory += self.memory[id];
        self.running += 1;
    }

    pub fn finish(&mut self, id: StepId) {
        self.reserved_memory -= self.memory[id];
        self.running -= 1;
    }

    pub fn is_idle(&self) -> bool {
        self.running == 0
    }

    /// Empties the queue, and returns the steps that were in it.
    pub fn drain(&mut self) -> Vec<StepId> {
        let ready = std::mem::take(&mut self.ready);
        ready.into_iter().map(|(_, id)| id).collect()
    }
}

/// A speed-up is added to the graph after its users, so one pass over the IDs would not do.
fn chain_millis(
    id: StepId,
    costs: &[Cost],
    dependents: &[Vec<StepId>],
    known: &mut [Option<u64>],
) -> u64 {
    if let Some(millis) = known[id] {
        return millis;
    }
    let mut longest_after = 0;
    for &next in &dependents[id] {
        longest_after = longest_after.max(chain_millis(next, costs, dependents, known));
    }
    *known[id].insert(costs[id].millis + longest_after)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn costs<const N: usize>(pairs: [(u64, u64); N]) -> [Cost; N] {
        pairs.map(|(millis, memory)| Cost { millis, memory })
    }

    fn take(queue: &mut Queue) -> Option<StepId> {
        queue.peek(|| u64::MAX).inspect(|&id| queue.start(id))
    }

    #[test]
    fn the_longest_chain_starts_first() {
        let mut queue = Queue::new(
            &costs([(50, 0), (10, 0), (20, 0), (100, 0)]),
            &[vec![], vec![3], vec![], vec![]],
            0,
        );
        (0..3).for_each(|id| queue.push(id));
        assert_eq!(
            [(); 3].map(|()| take(&mut queue)),
            [Some(1), Some(0), Some(2)]
        );
    }

    #[test]
    fn a_chain_includes_the_steps_with_lower_ids_that_wait() {
        let costs = costs([(100, 0), (50, 0), (10, 0)]);
        let mut queue = Queue::new(&costs, &[vec![], vec![], vec![0]], 0);
        (1..3).for_each(|id| queue.push(id));
        assert_eq!(take(&mut queue), Some(2));
    }

    #[test]
    fn a_step_waits_until_its_memory_fits() {
        let costs = costs([(40, 6), (30, 6), (20, 3), (10, 99)]);
        let mut queue = Queue::new(&costs, &vec![vec![]; 4], 10);
        (0..4).for_each(|id| queue.push(id));
        assert_eq!([(); 3].map(|()| take(&mut queue)), [Some(0), Some(2), None]);
        queue.finish(0);
        assert_eq!([(); 2].map(|()| take(&mut queue)), [Some(1), None]);
        queue.finish(1);
        queue.finish(2);
        assert_eq!(take(&mut queue), Some(3));
    }

    #[test]
    fn memory_that_other_processes_took_counts_too() {
        let mut queue = Queue::new(&costs([(20, 6), (10, 6)]), &[vec![], vec![]], 100);
        (0..2).for_each(|id| queue.push(id));
        assert_eq!(queue.peek(|| 0), Some(0));
        queue.start(0);
        assert_eq!(queue.peek(|| 5), None);
        assert_eq!(queue.peek(|| 6), Some(1));
    }
}
