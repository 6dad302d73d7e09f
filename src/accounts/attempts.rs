//! The limit on guessing passwords.

use crate::clock::{MINUTE, Time};
use crate::problem::{Problem, Result};
use crate::sync::Lock;
use std::net::IpAddr;

const PER_ADDRESS_AND_NAME: usize = 5;
/// Stops one address from trying a password on many names.
const PER_ADDRESS: usize = 30;
/// About what one core can hash in a minute.
const IN_ALL: usize = 600;

/// The last minute's logins that have not succeeded, oldest first.
#[derive(Default)]
pub(super) struct Attempts(Lock<Vec<Attempt>>);

struct Attempt {
    time: Time,
    address: IpAddr,
    username: String,
}

impl Attempts {
    /// Counts before the password is checked, so that guesses sent at once are limited too.
    pub fn admit(&self, address: IpAddr, username: &str, now: Time) -> Result<()> {
        let mut attempts = self.0.lock();
        attempts.retain(|attempt| (0..MINUTE).contains(&(now - attempt.time)));
        let here: Vec<_> = attempts.iter().filter(|attempt| attempt.address == address).collect();
        let same = here.iter().copied().filter(|attempt| attempt.username.eq_ignore_ascii_case(username)).collect();
        for (counted, limit) in [(same, PER_ADDRESS_AND_NAME), (here, PER_ADDRESS), (attempts.iter().collect(), IN_ALL)]
        {
            if counted.len() >= limit {
                let wait = counted[0].time + MINUTE - now;
                let message = format_args!("too many login attempts; try again in {wait} seconds");
                return Err(Problem::new(429, "RATE_LIMITED", message).header("Retry-After", wait));
            }
        }
        attempts.push(Attempt { time: now, address, username: username.into() });
        Ok(())
    }

    pub fn forget(&self, address: IpAddr, username: &str) {
        self.0.lock().retain(|attempt| attempt.address != address || !attempt.username.eq_ignore_ascii_case(username));
    }
}
