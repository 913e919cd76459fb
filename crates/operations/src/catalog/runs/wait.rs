//! How long a call waits for its run to pause or end.

use std::time::Duration;

pub(crate) struct WaitLimits {
    default_seconds: f64,
    most_seconds: f64,
}

pub(super) const RUN_WAIT: WaitLimits = WaitLimits { default_seconds: 30.0, most_seconds: 120.0 };
pub(crate) const CHAT_WAIT: WaitLimits = WaitLimits { default_seconds: 120.0, most_seconds: 600.0 };

impl WaitLimits {
    /// The time to wait when the caller asks for `wait_seconds`.
    pub(crate) fn timeout(&self, wait_seconds: Option<f64>) -> Duration {
        let seconds = wait_seconds.unwrap_or(self.default_seconds).clamp(0.0, self.most_seconds);
        Duration::try_from_secs_f64(seconds).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_has_a_default_and_a_ceiling() {
        let asked = [None, Some(999.0), Some(-1.0)];
        assert_eq!(asked.map(|seconds| RUN_WAIT.timeout(seconds).as_secs()), [30, 120, 0]);
        assert_eq!(asked.map(|seconds| CHAT_WAIT.timeout(seconds).as_secs()), [120, 600, 0]);
    }
}
