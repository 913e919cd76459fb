//! `synapse run`, `synapse retry` and `synapse chat`. Steps and questions go to standard error, and the response to standard output.

mod chat;
mod follow;
mod inputs;
mod progress;
mod question;
mod step;
mod words;

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use synapse_base::Code;
use synapse_base::ids::RunId;
use synapse_operations::catalog::runs::{
    GET_RUN, GetRun, RETRY_RUN, RETRY_RUNS, RUN_ORCHESTRATION, RetryRun, RetryRuns, RunWorkflow, Version,
};
use synapse_operations::catalog::workflows::{GET_ORCHESTRATION, GetWorkflow};

use crate::cli::{Retry, Run, as_a_pair};
use crate::client::{Client, is_refusal};
use crate::output::{report_spelt_out, report_warning};
pub use chat::chat;
use follow::{Follower, StartedBy};

pub async fn run(client: Client, options: Run) -> Result<ExitCode> {
    let started_by = if options.resume.is_some() { StartedBy::AnotherCall } else { StartedBy::ThisCommand };
    let run_id = match &options.resume {
        Some(run_id) => RunId::new(run_id),
        None => start(&client, options).await?,
    };
    eprintln!("Run {run_id}");
    Follower::new(&client, run_id, started_by).follow().await
}

async fn start(client: &Client, options: Run) -> Result<RunId> {
    let orchestration_id = options.name.unwrap_or_default();
    let message = options.message.unwrap_or_default();
    if let Some(pair) = as_a_pair(&message).filter(|_| !message.contains(char::is_whitespace)) {
        report_warning(&format!("`{message}` is sent as the message. For an input, write `--input {pair}`."));
    }
    let workflow = match options.version {
        Some(number) => GetWorkflow::at(&orchestration_id, Some(number)),
        None => GetWorkflow::live(&orchestration_id),
    };
    // With results for steps, a refusal may be about those.
    let tip = inputs::tip(&options.inputs).filter(|_| options.step_results.is_empty());
    let arguments = RunWorkflow {
        orchestration_id,
        inputs: inputs::read(client, workflow, options.inputs).await?,
        message,
        idempotency_key: None,
        version: options.version,
        dry_run: options.dry_run,
        step_results: options.step_results.into_iter().collect(),
        wait_seconds: Some(0.0),
    };
    match (client.call(&RUN_ORCHESTRATION, arguments).await, tip) {
        (Err(refusal), Some(tip)) if is_refusal(&refusal, &[Code::InvalidArguments]) => bail!("{refusal} {tip}"),
        (started, _) => Ok(started?.summary.run_id),
    }
}

pub async fn retry(client: Client, options: Retry) -> Result<ExitCode> {
    let run_id = RunId::new(options.run_id);
    let version = options.latest.then_some(Version::Latest);
    let state_patch = options.state_patch.into_iter().collect();
    if options.latest {
        warn_of_a_draft(&client, &run_id).await?;
    }
    if !options.all {
        let mut follower = Follower::new(&client, run_id.clone(), StartedBy::AnotherCall);
        let done = follower.skip_history().await?;
        client.call(&RETRY_RUN, RetryRun { run_id, version, state_patch, wait_seconds: Some(0.0) }).await?;
        eprintln!("Steps that were done before, and are not repeated: {done}");
        return follower.follow().await;
    }
    let run = client.call(&GET_RUN, GetRun::new(run_id)).await?.run;
    let error = run.error.context("The run has not failed, so --all has no step to look for")?;
    let arguments =
        RetryRuns { orchestration_id: run.summary.orchestration_id, step_id: error.step_id, version, state_patch };
    let result = client.call(&RETRY_RUNS, arguments).await?;
    result.warnings.iter().for_each(|warning| report_spelt_out(warning));
    eprintln!("Retried {}; refused {}.", result.retried, result.refused);
    Ok(if result.refused == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Whoever has saved a fix as a draft may expect `--latest` to use it.
async fn warn_of_a_draft(client: &Client, run_id: &RunId) -> Result<()> {
    let run = client.call(&GET_RUN, GetRun::new(run_id.clone())).await?.run.summary;
    // A chat has no workflow, and the retry itself tells of one that is deleted.
    if let Ok(workflow) = client.call(&GET_ORCHESTRATION, GetWorkflow::at(run.orchestration_id, None)).await
        && workflow.live_version != Some(workflow.version)
    {
        let name = shlex::try_quote(&run.orchestration_name).unwrap_or_default();
        report_warning(&format!(
            "--latest does not use the workflow's draft. To make that live: synapse publish {name}"
        ));
    }
    Ok(())
}
