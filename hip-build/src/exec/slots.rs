//! Job slots from cargo's jobserver, and the memory and CPUs that go with them.

use jobserver::{Acquired, Client, HelperThread};

use crate::base::env::Env;
use crate::base::error::{Error, Result};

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

/// The script's own slot, and one more for each token held. Dropping this returns the tokens.
pub struct Slots {
    client: Client,
    helper: Option<HelperThread>,
    is_waiting: bool,
    tokens: Vec<Acquired>,
    pub used: usize,
}

impl Slots {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            helper: None,
            is_waiting: false,
            tokens: Vec::new(),
            used: 0,
        }
    }

    pub fn free(&self) -> usize {
        1 + self.tokens.len() - self.used
    }

    /// Has `deliver` called, from another thread, once there is a token. It must reach `receive`.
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
        if !std::mem::replace(&mut self.is_waiting, true) {
            helper.request_token();
        }
        Ok(())
    }

    pub fn receive(&mut self, token: Acquired) {
        self.is_waiting = false;
        self.tokens.push(token);
    }

    /// Up to `wanted` slots, from those that are free or that nobody is using.
    pub fn widen(&mut self, wanted: usize) -> usize {
        while self.free() < wanted {
            let Ok(Some(token)) = self.client.try_acquire() else {
                break;
            };
            self.tokens.push(token);
        }
        self.free().min(wanted)
    }

    pub fn return_spare(&mut self) {
        self.tokens.truncate(self.used.saturating_sub(1));
    }
}
