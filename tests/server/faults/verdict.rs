//! Holds what the clients were told against what the model, the site and the database saw.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use synapse_store::{Json, Tx, install_sql};

use super::batch;
use super::clients::{Kind, Order};
use super::cluster::Cluster;
use super::limits::{self, Peaks};
use super::outside::Outside;
use crate::support::eventually;

#[derive(Default)]
struct Stored {
    /// By the order's name: its run's id, status and summary.
    runs: HashMap<String, (String, String, Value)>,
    /// By the run's id, as the next two are: the steps that ended well.
    steps: HashMap<String, Vec<String>>,
    approvals: HashMap<String, Vec<bool>>,
    audited_approvals: HashMap<String, usize>,
    /// How many memories or passages there are with each text.
    texts: HashMap<String, u32>,
    leftovers: (u32, u32, u32, u32),
}

async fn read(tx: Tx) -> synapse_base::Result<Stored> {
    let mut stored = Stored::default();
    for (order, id, status, Json(summary)) in
        tx.all(install_sql!("SELECT idempotency_key, id, status, summary FROM runs")).await?
    {
        assert!(stored.runs.insert(order, (id, status, summary)).is_none(), "an order has two runs");
    }
    for (run, Json::<Vec<Value>>(records)) in
        tx.all(install_sql!("SELECT run_id, records FROM run_history ORDER BY run_id, upto")).await?
    {
        let well = records.iter().filter(|record| record["error"].is_null());
        stored.steps.entry(run).or_default().extend(well.map(|record| record["step_id"].as_str().unwrap().into()));
    }
    for (run, approved) in
        tx.all(install_sql!("SELECT run_id, approved FROM questions WHERE approved IS NOT NULL")).await?
    {
        stored.approvals.entry(run).or_default().push(approved);
    }
    for Json::<Value>(row) in tx.all(install_sql!("SELECT metadata FROM audit_log WHERE action = 'answer_run'")).await?
    {
        *stored.audited_approvals.entry(row["target"]["id"].as_str().unwrap().into()).or_default() +=
            usize::from(row["target"]["approved"].is_boolean());
    }
    let texts = install_sql!(
        "SELECT content, COUNT(*) FROM memories GROUP BY content UNION ALL SELECT text, COUNT(*) FROM passages GROUP BY text"
    );
    stored.texts = tx.all(texts).await?.into_iter().collect();
    let leftovers = install_sql!(
        "SELECT (SELECT COUNT(*) FROM jobs), (SELECT COUNT(*) FROM questions WHERE status = 'open'),
                (SELECT COUNT(*) FROM ingestions WHERE status <> 'completed'), (SELECT COUNT(*) FROM documents WHERE is_pending = 1)"
    );
    Ok(Stored { leftovers: tx.one(leftovers).await?, ..stored })
}

pub async fn of(cluster: &mut Cluster, orders: &[Order]) -> Vec<String> {
    let node = &cluster.nodes[0];
    let is_idle = async || {
        let metrics =
            node.http(reqwest::Method::GET, "/metrics").bearer_auth(&node.key).send().await.ok()?.text().await.ok()?;
        let is_empty =
            metrics.lines().filter(|line| line.starts_with("synapse_queue_")).all(|line| line.ends_with(" 0"));
        (metrics.contains("synapse_database_up 1") && is_empty).then_some(())
    };
    eventually(is_idle).await;
    let log: Vec<_> = cluster.nodes.iter().flat_map(|node| node.log()).collect();
    // The rows are read over a node's wire, which may still have answers to lose.
    cluster.stop_losing_answers();
    let stored = cluster.nodes[0].stop_and_write(read);
    let outside = &cluster.outside;
    let finding = |order: &Order| Some(format!("{} {}: {order:?}", order.name, judge(order, outside, &stored).err()?));
    let mut wrong: Vec<_> = orders.iter().filter_map(finding).collect();
    let visits = outside.visits.lock().unwrap().clone();
    let cut_off: HashSet<_> = orders.iter().flat_map(|order| &order.unknown_outcomes).collect();
    wrong.extend(limits::findings(&visits, &cut_off));
    wrong.extend(log.iter().filter(|line| line.contains("a job failed") || line.contains("panicked")).cloned());
    let count = |kind| orders.iter().filter(|order| order.kind == kind).count();
    let runs = orders.len() - count(Kind::Memory) - count(Kind::Document);
    if stored.leftovers != (0, 0, 0, 0) || stored.runs.len() != runs {
        wrong.push(format!(
            "{} runs are stored of {runs}; jobs, questions, ingestions and documents left: {:?}",
            stored.runs.len(),
            stored.leftovers
        ));
    }
    eprintln!(
        "{} batches, {} requests to pay for an item, {} answers of 429, {:?}",
        count(Kind::Batch),
        visits.len(),
        outside.times_busy(),
        Peaks::of(visits),
    );
    eprintln!(
        "{runs} runs, {} approvals, {} payments, {} memories, {} documents; {} takeovers, {} writes put to a person; {} findings",
        count(Kind::Approve),
        outside.payments(),
        count(Kind::Memory),
        count(Kind::Document),
        log.iter().filter(|line| line.contains("taken over")).count(),
        orders.iter().map(|order| order.unknown_outcomes.len()).sum::<usize>(),
        wrong.len(),
    );
    wrong
}

pub fn must(holds: bool, otherwise: String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise) }
}

fn judge(order: &Order, outside: &Outside, stored: &Stored) -> Result<(), String> {
    order.complaint.clone().map_or(Ok(()), Err)?;
    let name = &order.name;
    if let Kind::Memory | Kind::Document = order.kind {
        let text =
            if order.kind == Kind::Memory { format!("My parcel is {name}") } else { format!("All about {name}") };
        return must(stored.texts.get(&text) == Some(&1), format!("is stored {:?} times", stored.texts.get(&text)));
    }
    let (run, status, summary) = stored.runs.get(name).ok_or("is lost")?;
    must(
        status == "completed" && order.told["run_id"] == *run && order.told["response"] == summary["response"],
        format!("is stored as {run}, {status}, {summary}"),
    )?;

    let approvals = stored.approvals.get(run).map_or(&[][..], Vec::as_slice);
    let asked = usize::from(order.kind == Kind::Approve);
    let audited = stored.audited_approvals.get(run).copied().unwrap_or(0);
    // Whoever won may not have heard so.
    let agrees = order.accepted.is_empty() || order.accepted == approvals;
    must(
        agrees && approvals.len() == asked && audited == asked,
        format!("has the answers {approvals:?}, {audited} of them audited"),
    )?;

    if order.kind == Kind::Batch {
        return batch::judge(order, outside, &stored.steps[run]);
    }
    let seen = outside.of(name, |seen| seen.clone());
    let pays = order.kind != Kind::Quick && approvals != [false];
    must(seen.payments.len() == usize::from(pays), format!("was paid {} times", seen.payments.len()))?;
    let is_the_draft = |paid: &String| order.told["response"] == *paid && seen.drafts.contains(paid);
    must(seen.payments.iter().all(is_the_draft), format!("was paid with {:?}", seen.payments))?;
    must(seen.asked_after_that == 0, "had its finished model call made again".into())?;
    let steps = match order.kind {
        Kind::Quick => "done",
        Kind::Pay => "draft pay done",
        Kind::Nap => "draft nap pay done",
        _ if pays => "draft ask pay done",
        _ => "draft ask",
    };
    must(stored.steps[run].join(" ") == steps, format!("has the history {:?}", stored.steps[run]))
}
