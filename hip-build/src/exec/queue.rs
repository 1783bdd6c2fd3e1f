//! Chooses which ready step starts next.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::graph::StepId;

pub struct Queue {
    /// For each step, the milliseconds from its start to the end of all that waits for it.
    chain: Vec<u64>,
    memory: Vec<u64>,
    free_memory: i128,
    running: usize,
    ready: BTreeSet<(Reverse<u64>, StepId)>,
}

impl Queue {
    /// `costs` holds each step's expected milliseconds and bytes.
    pub fn new(costs: &[(u64, u64)], waiting_for: &[Vec<StepId>], free_memory: u64) -> Self {
        fn chain(id: StepId, costs: &[(u64, u64)], waiting_for: &[Vec<StepId>]) -> u64 {
            costs[id].0
                + waiting_for[id]
                    .iter()
                    .map(|&next| chain(next, costs, waiting_for))
                    .max()
                    .unwrap_or(0)
        }
        Self {
            chain: (0..costs.len())
                .map(|id| chain(id, costs, waiting_for))
                .collect(),
            memory: costs.iter().map(|(_, bytes)| *bytes).collect(),
            free_memory: free_memory.into(),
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

    /// The step with the longest chain whose memory fits. When nothing runs, any step fits.
    pub fn peek(&self) -> Option<StepId> {
        self.ready
            .iter()
            .map(|(_, id)| *id)
            .find(|&id| self.running == 0 || i128::from(self.memory[id]) <= self.free_memory)
    }

    pub fn start(&mut self, id: StepId) {
        self.ready.remove(&(Reverse(self.chain[id]), id));
        self.free_memory -= i128::from(self.memory[id]);
        self.running += 1;
    }

    pub fn finish(&mut self, id: StepId) {
        self.free_memory += i128::from(self.memory[id]);
        self.running -= 1;
    }

    pub fn is_idle(&self) -> bool {
        self.running == 0
    }

    pub fn drain(&mut self) -> Vec<StepId> {
        std::mem::take(&mut self.ready)
            .into_iter()
            .map(|(_, id)| id)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn take(queue: &mut Queue) -> Option<StepId> {
        queue.peek().inspect(|&id| queue.start(id))
    }

    #[test]
    fn the_longest_chain_starts_first() {
        let mut queue = Queue::new(
            &[(50, 0), (10, 0), (20, 0), (100, 0)],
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
    fn a_step_waits_until_its_memory_fits() {
        let mut queue = Queue::new(&[(40, 6), (30, 6), (20, 3), (10, 99)], &vec![vec![]; 4], 10);
        (0..4).for_each(|id| queue.push(id));
        assert_eq!([(); 3].map(|()| take(&mut queue)), [Some(0), Some(2), None]);
        queue.finish(0);
        assert_eq!([(); 2].map(|()| take(&mut queue)), [Some(1), None]);
        queue.finish(1);
        queue.finish(2);
        assert_eq!(take(&mut queue), Some(3));
    }
}
