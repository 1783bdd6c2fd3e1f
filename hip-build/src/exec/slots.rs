//! Job slots from cargo's jobserver.

use std::collections::BTreeMap;

use jobserver::{Acquired, Client, HelperThread};

use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::graph::StepId;

/// Cargo's jobserver, or one of our own with `NUM_JOBS` slots.
pub fn client(env: &Env) -> Result<Client> {
    if let Some(client) = crate::base::env::jobserver() {
        return Ok(client);
    }
    let jobs = env
        .undeclared("NUM_JOBS")?
        .and_then(|jobs| jobs.parse().ok());
    let jobs = jobs.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
    Client::new(jobs.saturating_sub(1)).map_err(failed)
}

pub fn failed(cause: std::io::Error) -> Error {
    Error::new(format!("cannot use the jobserver: {cause}"))
}

/// What a running step holds.
#[derive(Clone)]
pub struct Allocation {
    slot_count: usize,
    /// Its row in a timeline.
    pub lane: usize,
    /// The CPUs that it is confined to. Empty if it may use any.
    pub cpus: Vec<usize>,
}

/// The script's own slot, and one more for each token held. Dropping this returns the tokens.
pub struct Slots {
    client: Client,
    helper: Option<HelperThread>,
    is_waiting: bool,
    tokens: Vec<Acquired>,
    allocations: BTreeMap<StepId, Allocation>,
}

impl Slots {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            helper: None,
            is_waiting: false,
            tokens: Vec::new(),
            allocations: BTreeMap::new(),
        }
    }

    fn used(&self) -> usize {
        self.allocations
            .values()
            .map(|allocation| allocation.slot_count)
            .sum()
    }

    pub fn free_count(&self) -> usize {
        1 + self.tokens.len() - self.used()
    }

    /// Gives a step some of the free slots, and one of `cpus` for each of them.
    pub fn occupy(&mut self, id: StepId, slot_count: usize, mut cpus: Vec<usize>) -> Allocation {
        // The build scripts of other crates choose too, so each starts at another CPU.
        let offset = std::process::id() as usize % cpus.len().max(1);
        cpus.rotate_left(offset);
        cpus.sort_by_key(|cpu| {
            self.allocations
                .values()
                .any(|allocation| allocation.cpus.contains(cpu))
        });
        cpus.truncate(slot_count);
        let mut lane = 0;
        while self
            .allocations
            .values()
            .any(|allocation| allocation.lane == lane)
        {
            lane += 1;
        }
        let allocation = Allocation {
            slot_count,
            lane,
            cpus,
        };
        self.allocations.insert(id, allocation.clone());
        allocation
    }

    pub fn vacate(&mut self, id: StepId) {
        self.allocations.remove(&id);
    }

    /// Asks for a token. Another thread gives it to `deliver`, which must pass it to `receive`.
    pub fn request(
        &mut self,
        deliver: impl FnMut(std::io::Result<Acquired>) + Send + 'static,
    ) -> Result<()> {
        let helper = match &self.helper {
            Some(helper) => helper,
            None => self.helper.insert(
                self.client
                    .clone()
                    .into_helper_thread(deliver)
                    .map_err(failed)?,
            ),
        };
        if !self.is_waiting {
            self.is_waiting = true;
            helper.request_token();
        }
        Ok(())
    }

    pub fn receive(&mut self, token: Acquired) {
        self.is_waiting = false;
        self.tokens.push(token);
    }

    /// Takes idle tokens without waiting until `wanted` slots are free. Returns how many are.
    pub fn try_acquire_up_to(&mut self, wanted: usize) -> usize {
        while self.free_count() < wanted {
            let Ok(Some(token)) = self.client.try_acquire() else {
                break;
            };
            self.tokens.push(token);
        }
        self.free_count().min(wanted)
    }

    pub fn return_spare(&mut self) {
        self.tokens.truncate(self.used().saturating_sub(1));
    }
}
