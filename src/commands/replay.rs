//! `synapse replay`.

use std::process::ExitCode;

use anyhow::Result;
use synapse_base::ids::RunId;
use synapse_operations::catalog::runs::{REPLAY_RUNS, ReplayRuns, Verdict};

use crate::cli::Replay;
use crate::client::Client;
use crate::output::{print_line, printable, report_spelt_out};

pub async fn replay(client: Client, options: Replay) -> Result<ExitCode> {
    let Replay { name, run_ids, version, limit, since, live_models } = options;
    let run_ids = run_ids.into_iter().map(RunId::new).collect();
    let report = client
        .call(&REPLAY_RUNS, ReplayRuns { orchestration_id: name, version, run_ids, limit, since, live_models })
        .await?;
    for run in report.runs.iter().filter(|run| run.outcome != Verdict::Same) {
        print_line(&printable(&format!("{} {}: {}", run.run_id, run.outcome, run.message)));
        for row in run.differences.side_by_side() {
            print_line(&printable(&format!(
                "  {}\n    was:      {}\n    would be: {}",
                row.subject, row.recorded, row.replayed
            )));
        }
        if let Some(gap) = &run.stopped {
            print_line(&printable(&format!("  {gap}")));
        }
    }
    print_line(&format!(
        "On version {}: {} same, {} different, {} incomplete.",
        report.version, report.same, report.different, report.incomplete
    ));
    report.warning.iter().for_each(|warning| report_spelt_out(warning));
    Ok(if report.different + report.incomplete == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
