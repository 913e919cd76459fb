//! Killing and stopping the server.

mod given_up;

use serde_json::json;

use crate::support::{Output, Provider, Server, approval, assert_says, each, llm};

#[tokio::test]
async fn a_run_goes_on_by_itself_after_a_kill_and_repeats_no_finished_step() {
    let (provider, mut server) = Provider::with_server().await;
    let mcp = server.mcp().await;
    mcp.create("Three", json!([llm("one", Some("two")), llm("two", Some("three")), llm("three", None)])).await;
    let run = mcp.start("Three").await;
    provider.next().await.say("first");
    let cut_off = provider.next().await;
    assert_eq!(cut_off.task(), "two");

    let mcp = server.kill_and_restart().await;
    assert_says(&server.summary, "Resumed   1");
    for task in ["two", "three"] {
        let request = provider.next().await;
        assert_eq!(request.task(), task);
        request.say(task);
    }
    let run = mcp.settled(&run).await;
    assert_eq!(each(&run["steps"], "output"), ["first", "two", "three"]);
    provider.assert_no_more_calls().await;
}

#[tokio::test]
async fn a_nested_run_is_killed_at_every_call_and_every_question() {
    let (provider, mut server) = Provider::with_server().await;
    let mut mcp = server.mcp().await;
    mcp.create("Child", json!([approval("inner", Some("last")), llm("last", None)])).await;
    let steps = json!([
        {"id": "each", "type": "loop", "loop_over": "['a', 'b']", "loop_step_ids": ["write", "both", "join"], "next_step_id": "sum"},
        llm("write", None),
        {"id": "both", "type": "parallel", "parallel_branches": [["outer"], ["child"]]},
        approval("outer", None),
        {"id": "child", "type": "workflow", "workflow_id": "Child", "output_key": "child"},
        {"id": "join", "type": "print", "print_content": "{state.loop_item}:{state.write}:{state.child}", "output_key": "line"},
        {"id": "sum", "type": "transform", "transform_code": "result = [len(e['result']) for e in state.line]", "output_key": "sum"},
    ]);
    mcp.create("Nested", steps).await;
    let run = mcp.start("Nested").await;
    for _pass in 0..2 {
        for task in ["write", "last"] {
            let _cut_off = provider.next().await;
            mcp = server.kill_and_restart().await;
            let again = provider.next().await;
            assert_eq!(again.task(), task);
            again.say(&"x".repeat(3_000));
            for open in if task == "write" { [2, 1].as_slice() } else { &[] } {
                let paused = mcp.settled(&run).await;
                assert_eq!(paused["questions"].as_array().unwrap().len(), *open);
                mcp = server.kill_and_restart().await;
                let answer = json!({"run_id": run["run_id"], "question_id": paused["questions"][0]["id"], "answer": "yes", "wait_seconds": 0});
                mcp.call("answer_run", answer).await;
            }
        }
    }
    assert_eq!(mcp.settled(&run).await["response"], "[6003,6003]");
    provider.assert_no_more_calls().await;
}

#[tokio::test]
async fn every_run_that_was_acknowledged_is_there_after_a_kill() {
    let mut server = Server::start().await;
    let mcp = server.mcp().await;
    let spin = json!({"id": "each", "type": "loop", "loop_over": "[0] * 3000", "loop_step_ids": ["add"], "next_step_id": "ask"});
    let add = json!({"id": "add", "type": "print", "print_content": "x", "output_key": "x"});
    mcp.create("Busy", json!([spin, add, approval("ask", None)])).await;
    let runs = futures::future::join_all((0..6).map(|_| mcp.start("Busy"))).await;
    let mcp = server.kill_and_restart().await;
    for run in runs {
        let run = mcp.settled(&run).await;
        assert_eq!(run["status"], "paused");
        let last = mcp.call("get_run", json!({"run_id": run["run_id"], "cursor": "2999"})).await;
        assert_eq!(each(&last["steps"], "step_id"), ["add", "each"]);
    }
}

#[cfg(unix)]
#[tokio::test(flavor = "multi_thread")]
async fn sigterm_answers_waiting_clients_and_saves_the_call_under_way() {
    let (provider, mut server) = Provider::with_server().await;
    let mcp = server.mcp().await;
    mcp.create("Two", json!([llm("one", Some("two")), llm("two", None)])).await;
    let stop = async {
        let under_way = provider.next().await;
        server.signal("TERM");
        under_way
    };
    let (run, under_way) = tokio::join!(mcp.run("Two"), stop);
    assert_eq!(run["status"], "running");
    assert_eq!(server.http(reqwest::Method::GET, "/ready").send().await.unwrap().status(), 503);
    under_way.say("saved");
    assert!(server.wait_for_exit().success());
    provider.assert_no_more_calls().await;

    server.start_again();
    let next = provider.next().await;
    assert_eq!(next.task(), "two");
    next.say("done");
    assert_eq!(each(&server.mcp().await.settled(&run).await["steps"], "output"), ["saved", "done"]);
}

#[tokio::test]
async fn a_second_server_on_the_same_sqlite_file_is_refused() {
    let mut server = Server::in_folder(&std::env::temp_dir(), &[]);
    server.start_again();
    let second = Output::of(&mut server.serve_command(), "");
    assert_eq!(second.code, 1);
    assert_says(second.stderr.to_lowercase(), "another server is using");
    assert_eq!(server.cli_json(&["call", "list_runs"]), json!({"runs": []}));
}
