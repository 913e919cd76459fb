//! A concurrent loop's time beside the least that it can take, and an item's cost among few and among many.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use crate::support::site;
use crate::tickets::{CONCURRENCY, Taken, TicketLoop};

const SITE_TIME: Duration = Duration::from_millis(100);

pub async fn concurrent(http: &reqwest::Client, items: usize) -> Result<()> {
    let taken = Taken::new(items);
    let counter = taken.clone();
    let site = site::start(move |request| {
        std::thread::sleep(SITE_TIME);
        counter.take(&request)
    })?;
    let tool = json!({"method": "POST", "max_concurrency": CONCURRENCY});
    let time = TicketLoop::start(http, &site, tool, None).await?.run(items).await?;
    taken.check_each(1)?;
    let least = SITE_TIME * items.div_ceil(CONCURRENCY) as u32;
    println!(
        "concurrent: {items} items, {CONCURRENCY} at once, in {time:.2?}: {:.2} times the {least:.1?} that the site takes",
        time.div_duration_f64(least)
    );
    Ok(())
}

pub async fn scale(http: &reqwest::Client, few: usize, many: usize) -> Result<()> {
    // Both servers get as many items, so their databases grow alike.
    let among_few = cost_of_an_item(http, few, many.div_ceil(few)).await?;
    let among_many = cost_of_an_item(http, many, 1).await?;
    println!(
        "scale: an item among {many} takes {:.2} times the CPU and {:.2} times the bytes of one among {few}",
        among_many.cpu_ms / among_few.cpu_ms,
        among_many.written_bytes / among_few.written_bytes
    );
    Ok(())
}

struct Cost {
    cpu_ms: f64,
    written_bytes: f64,
}

async fn cost_of_an_item(http: &reqwest::Client, items: usize, runs: usize) -> Result<Cost> {
    let taken = Taken::new(items);
    let counter = taken.clone();
    let site = site::start(move |request| counter.take(&request))?;
    let tickets = TicketLoop::start(http, &site, json!({"method": "POST"}), None).await?;
    let server = &tickets.server;
    let cpu_before = server.cpu_seconds()?;
    let bytes_before = server.written_bytes()?;
    for _ in 0..runs {
        tickets.run(items).await?;
    }
    taken.check_each(runs)?;
    let all_items = (items * runs) as f64;
    let cpu_ms = (server.cpu_seconds()? - cpu_before) / all_items * 1000.0;
    let written_bytes = (server.written_bytes()? - bytes_before) / all_items;
    println!(
        "scale: {runs} × {items} items: {cpu_ms:.3} ms CPU and {written_bytes:.0} bytes written an item, at most {:.0} MiB resident",
        server.mib("VmHWM")?
    );
    Ok(Cost { cpu_ms, written_bytes })
}
