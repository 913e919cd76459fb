//! Large loops and a large backlog. Each word picks a part, and the numbers after it are its sizes. With no word, all run.
//!
//!     cargo bench --bench bulk -- [concurrent [ITEMS]] [scale [FEW] [MANY]] [limited [ITEMS]] [backlog [WEBHOOKS] [ROUNDS]]

#![expect(clippy::print_stdout, reason = "it prints its figures")]
#![expect(clippy::disallowed_methods, reason = "it is a client of the server")]

mod backlog;
mod limited;
mod loops;
#[path = "../support/mod.rs"]
mod support;
mod tickets;

use anyhow::{Result, ensure};

const PARTS: [&str; 4] = ["concurrent", "scale", "limited", "backlog"];

/// Returns `None` if the part is not asked for.
fn sizes_of<const N: usize>(part: &str, arguments: &[String], mut sizes: [usize; N]) -> Option<[usize; N]> {
    if arguments.is_empty() {
        return Some(sizes);
    }
    let position = arguments.iter().position(|argument| argument == part)?;
    let given = arguments[position + 1..].iter().map_while(|argument| argument.parse().ok());
    for (size, given) in sizes.iter_mut().zip(given) {
        *size = given;
    }
    Some(sizes)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    // Cargo adds `--bench`.
    let arguments: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    for argument in &arguments {
        let is_a_size = argument.parse::<usize>().is_ok_and(|size| size > 0);
        ensure!(is_a_size || PARTS.contains(&&**argument), "{argument} is neither a size nor one of {PARTS:?}");
    }
    let http = reqwest::Client::builder().no_proxy().build()?;
    if let Some([items]) = sizes_of("concurrent", &arguments, [10_000]) {
        loops::concurrent(&http, items).await?;
    }
    if let Some([few, many]) = sizes_of("scale", &arguments, [1_000, 100_000]) {
        loops::scale(&http, few, many).await?;
    }
    if let Some([items]) = sizes_of("limited", &arguments, [3_000]) {
        limited::measure(&http, items).await?;
    }
    if let Some([webhooks, rounds]) = sizes_of("backlog", &arguments, [2_000, 500_000]) {
        backlog::measure(&http, webhooks, rounds).await?;
    }
    Ok(())
}
