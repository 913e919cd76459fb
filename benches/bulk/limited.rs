//! A model call and a PUT for each ticket, against a site with a limit. The tool knows the limit at first, and then does not.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::json;

use crate::support::site::{self, Reply};
use crate::tickets::{Taken, TicketLoop};

const REQUESTS_A_SECOND: usize = 50;
/// One in so many of the requests within the limit gets a 502.
const BAD_GATEWAY_EVERY: usize = 200;
const MODEL_TIME: Duration = Duration::from_millis(200);

/// It counts in a sliding window, so no second has more requests than the limit, wherever it begins.
#[derive(Default)]
struct Limiter {
    last_second: VecDeque<Instant>,
    admitted: usize,
    refused: usize,
}

impl Limiter {
    /// Returns `None` if the request gets through to the site.
    fn refusal(&mut self) -> Option<Reply> {
        while self.last_second.pop_front_if(|at| at.elapsed() >= Duration::from_secs(1)).is_some() {}
        if self.last_second.len() == REQUESTS_A_SECOND {
            self.refused += 1;
            return Some(Reply::TooManyRequests);
        }
        self.last_second.push_back(Instant::now());
        self.admitted += 1;
        self.admitted.is_multiple_of(BAD_GATEWAY_EVERY).then_some(Reply::BadGateway)
    }
}

pub async fn measure(http: &reqwest::Client, items: usize) -> Result<()> {
    let choice = json!({"message": {"role": "assistant", "content": "billing"}, "finish_reason": "stop"});
    let label = json!({"model": "test", "choices": [choice]}).to_string();
    let model = site::start(move |_| {
        std::thread::sleep(MODEL_TIME);
        Reply::Json(label.clone())
    })?;
    for (what, rate) in [("the tool has the limit", Some(REQUESTS_A_SECOND)), ("the tool has no limit", None)] {
        let taken = Taken::new(items);
        let limiter = Arc::new(Mutex::new(Limiter::default()));
        let site = site::start({
            let taken = taken.clone();
            let limiter = limiter.clone();
            move |request| {
                let refusal = limiter.lock().unwrap_or_else(PoisonError::into_inner).refusal();
                refusal.unwrap_or_else(|| taken.take(&request))
            }
        })?;
        let tool = json!({"method": "PUT", "idempotent": true, "requests_per_second": rate});
        let time = TicketLoop::start(http, &site, tool, Some(&model)).await?.run(items).await?;
        taken.check_each(1)?;
        let Limiter { admitted, refused, .. } = *limiter.lock().unwrap_or_else(PoisonError::into_inner);
        println!(
            "limited, {what}: {items} items in {time:.1?}, {:.2}% of the requests got a 429, {:.1}% of the limit was used",
            refused as f64 / (admitted + refused) as f64 * 100.0,
            admitted as f64 / (time.as_secs_f64() * REQUESTS_A_SECOND as f64) * 100.0
        );
    }
    Ok(())
}
