//! Lists in pages, from sites that page as well-known APIs do.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use synapse_store::install_sql;

use super::call;
use super::flow::{queue_has, start_many};
use super::site::{Received, Site, output, server_for_sites, set_variable, too_many, try_tool};
use crate::agents::Office;
use crate::support::{assert_says, eventually};

const COUNT: usize = 5;

/// Two of the five items, from `start`.
fn items(start: usize) -> Vec<Value> {
    (start..COUNT).take(2).map(|id| json!({"id": id.to_string()})).collect()
}

fn all_items() -> Value {
    (0..COUNT).step_by(2).flat_map(items).collect()
}

fn number(request: &Received, name: &str) -> Option<usize> {
    request.parameter(name).map(|text| text.parse().unwrap())
}

fn linked(next: Option<String>, body: Value) -> Response {
    let next = next.map(|next| format!(r#"<{next}>; rel="next", "#)).unwrap_or_default();
    ([("link", format!(r#"{next}</first>; rel="first""#))], Json(body)).into_response()
}

fn list(request: &Received) -> Response {
    let path = request.path.split('?').next().unwrap();
    let sent: Value = serde_json::from_str(&request.body).unwrap_or_default();
    let start = number(request, "from")
        .or(number(request, "starting_after").map(|id| id + 1))
        .or(number(request, "page").map(|page| 2 * (page - 1)))
        .or(number(request, "index").map(|index| 2 * index))
        .or(sent["variables"]["after"]["at"].as_u64().map(|at| at as usize))
        .unwrap_or(0);
    let next = Some(start + 2).filter(|next| *next < COUNT);
    let address = next.map(|next| format!("http://{}{path}?from={next}", request.header("host")));
    let page = items(start);
    let body = match path {
        "/github" => return linked(address, page.into()),
        "/graph" => json!({"value": page, "@odata.nextLink": address}),
        "/twilio" => json!({"messages": page, "next_page_uri": next.map(|next| format!("/twilio?from={next}"))}),
        "/slack" => json!({"members": page, "meta": {"next_cursor": next.map_or("".into(), |next| next.to_string())}}),
        "/stripe" => json!({"object": "list", "data": page, "has_more": next.is_some()}),
        "/graphql" => {
            json!({"nodes": page, "pageInfo": {"endCursor": {"at": start + 2}, "hasNextPage": next.is_some()}})
        }
        "/google" if page.is_empty() => json!({"kind": "list"}),
        "/google" if request.parameter("from").is_none() => json!({"kind": "list", "nextPageToken": "0"}),
        "/google" => json!({"kind": "list", "items": page, "nextPageToken": (start + 2).to_string()}),
        "/xml" => {
            let rows: String =
                page.iter().map(|item| format!("<row><id>{}</id></row>", item["id"].as_str().unwrap())).collect();
            let next = next.map(|next| format!("<token>{next}</token>")).unwrap_or_default();
            return format!("<rows>{rows}{next}</rows>").into_response();
        }
        _ => json!({"rows": page, "total": COUNT, "pages": 3}),
    };
    Json(body).into_response()
}

fn paged(site: &Site, path: &str, paginate: Value) -> Value {
    json!({"name": "it", "url": format!("{}/{path}", site.url), "paginate": paginate})
}

#[tokio::test]
async fn each_way_of_paging_gives_all_the_items() {
    let site = Site::answering(list).await;
    let server = server_for_sites().await;
    let mcp = server.mcp().await;
    set_variable(&server, "KEY", "s3cret-key", &[&site]).await;
    let slack = json!({"items": "members", "next": "meta.next_cursor", "argument": "from"});
    for (path, paginate, requests) in [
        ("github?key={{global.KEY}}", json!({"items": "$"}), 3),
        ("graph", json!({"items": "value", "next": "@odata.nextLink"}), 3),
        ("twilio", json!({"items": "messages", "next": "next_page_uri"}), 3),
        ("slack", slack.clone(), 3),
        ("slack?from={{from}}", slack, 3),
        ("stripe", json!({"items": "data", "next": "data[-1].id", "argument": "starting_after"}), 3),
        ("rows", json!({"items": "rows", "next": "rows[-1].id", "argument": "starting_after"}), 4),
        ("google", json!({"items": "items", "next": "nextPageToken", "argument": "from"}), 5),
        ("rows", json!({"items": "rows", "page": "page"}), 4),
        ("rows", json!({"items": "rows", "page": "index", "first_page": 0, "total_pages": "pages"}), 3),
        ("rows", json!({"items": "rows", "offset": "from"}), 4),
        ("rows", json!({"items": "rows", "offset": "from", "total": "total"}), 3),
        ("xml", json!({"items": "rows.row", "next": "rows.token", "argument": "from"}), 3),
    ] {
        let mut tool = paged(&site, path, paginate);
        tool["headers"] = json!({"X-Key": "{{global.KEY}}"});
        tool["parse_xml"] = json!({});
        assert_eq!(output(&try_tool(&mcp, tool.clone(), json!({})).await), &all_items(), "{tool}");
        let sent = site.take();
        assert_eq!(sent.len(), requests, "{tool}");
        for request in sent {
            assert_eq!(request.header("x-key"), "s3cret-key");
            assert_eq!(request.parameter("key").is_some(), path.contains("key="));
        }
    }

    let tool = paged(&site, "rows", json!({"items": "rows", "offset": "from", "max_items": 3}));
    assert_eq!(
        output(&try_tool(&mcp, tool, json!({"from": 1})).await),
        &json!([{"id": "1"}, {"id": "2"}, {"id": "3"}])
    );
    assert_eq!(site.take_lines(), ["GET /rows?from=1", "GET /rows?from=3"]);
}

#[tokio::test]
async fn a_search_by_post_has_a_key_for_each_page() {
    let site = Site::answering(list).await;
    let server = server_for_sites().await;
    let paginate =
        json!({"items": "nodes", "next": "pageInfo.endCursor", "argument": "after", "more": "pageInfo.hasNextPage"});
    let mut tool = paged(&site, "graphql", paginate);
    tool["method"] = "POST".into();
    tool["body"] = json!({"query": "{ nodes }", "variables": {"after": "{{after}}"}});
    assert_eq!(output(&try_tool(&server.mcp().await, tool, json!({})).await), &all_items());
    let keys: HashSet<_> = site.take().iter().map(|request| request.header("idempotency-key").to_owned()).collect();
    assert_eq!(keys.len(), 3);
}

#[tokio::test]
async fn a_list_that_may_not_be_whole_fails_its_step() {
    let site = Site::answering(|request| {
        let page = number(request, "n").unwrap_or(0);
        let next = Some(format!("?n={}", page + 1));
        match request.path.split('?').next().unwrap() {
            "/circle" => linked(Some(format!("?n={}", (page + 1) % 2)), json!([page])),
            "/endless" => linked(next, json!([page])),
            "/heavy" => linked(next, json!(["x".repeat(1 << 20)])),
            "/broken" if page == 1 => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
            "/soft" if page == 1 => Json(json!({"ok": false, "error": "expired"})).into_response(),
            "/broken" | "/soft" => linked(next, json!({"rows": [page]})),
            _ => list(request),
        }
    });
    let site = site.await;
    let server = server_for_sites().await;
    let mcp = server.mcp().await;
    for (path, paginate, words) in [
        ("circle", json!({"items": ""}), "would never end"),
        ("endless", json!({"items": ""}), "more than 2000 pages"),
        ("heavy", json!({"items": ""}), "past the limit of 4 MiB"),
        ("broken", json!({"items": "rows"}), "At page 2 it stopped, and gives none of the items. It answered 500"),
        ("soft", json!({"items": "rows"}), "expired"),
        ("rows", json!({"items": "data", "page": "page"}), "no list at `data`"),
        ("rows", json!({"items": "rows", "page": "p", "total": "total"}), "the same items again"),
        ("slack", json!({"items": "members", "next": "cursor", "argument": "from"}), "has `next_cursor`"),
        ("slack", json!({"items": "members", "next": "meta.next_cursor"}), "name its `argument`"),
        ("slack", json!({"items": "members", "next": "meta.next_cursor", "argument": "wrong"}), "would never end"),
        ("stripe", json!({"items": "data"}), "`has_more` says that more follows"),
        ("slack", json!({"items": "users", "next": "meta.next_cursor", "argument": "from"}), "no list at `users`"),
        ("xml", json!({"items": "rows.row"}), "`parse_xml`"),
    ] {
        assert_says(&try_tool(&mcp, paged(&site, path, paginate), json!({})).await["error"]["message"], words);
    }
}

#[tokio::test]
async fn a_page_at_another_origin_gets_no_secret() {
    let other = Site::answering(|_| Json(json!([2])).into_response()).await;
    let next = other.url.clone();
    let site = Site::answering(move |_| linked(Some(next.clone()), json!([1]))).await;
    let server = server_for_sites().await;
    set_variable(&server, "KEY", "s3cret-key", &[&site, &other]).await;
    let mut tool = paged(&site, "?key={{global.KEY}}", json!({"items": "$"}));
    tool["headers"] = json!({"Authorization": "Bearer {{global.KEY}}"});
    assert_eq!(output(&try_tool(&server.mcp().await, tool, json!({})).await), &json!([1, 2]));
    assert!(!format!("{:?}", other.only_request()).contains("s3cret"));
}

#[tokio::test]
async fn a_429_on_a_later_page_waits_as_a_row_and_goes_on_from_there_after_a_restart() {
    let requests = Arc::new(AtomicUsize::new(0));
    let counted = requests.clone();
    let site = Site::answering(move |request| match counted.fetch_add(1, Relaxed) {
        0 => linked(Some("?from=2&key=s3cret-key".into()), items(0).into()),
        1 => too_many("3000"),
        _ => list(request),
    });
    let site = site.await;
    let mut server = server_for_sites().await;
    let mcp = server.mcp().await;
    set_variable(&server, "KEY", "s3cret-key", &[&site]).await;
    mcp.call("create_http_tool", paged(&site, "github", json!({"items": "$"}))).await;
    mcp.create("List", json!([call("it", json!({}), None)])).await;
    let run = mcp.start("List").await;
    eventually(async || (requests.load(Relaxed) == 2).then_some(())).await;
    queue_has(&server, "claimed", 0).await;
    assert!(!server.has_on_disk("s3cret"));

    server.stop_and_write(|tx| async move {
        tx.execute(install_sql!("UPDATE throttles SET not_before = 0")).await?;
        tx.execute(install_sql!("UPDATE jobs SET due_at = 1")).await
    });
    assert_eq!(output(&server.kill_and_restart().await.settled(&run).await), &all_items());
    let pages: Vec<_> = site.take().iter().map(|request| number(request, "from")).collect();
    assert_eq!(pages, [None, Some(2), Some(2), Some(4)]);
}

#[tokio::test]
async fn each_page_has_its_own_tries() {
    let requests = Arc::new(AtomicUsize::new(0));
    let site = Site::answering(move |request| match requests.fetch_add(1, Relaxed) % 5 {
        4 => list(request),
        _ => too_many("0"),
    });
    let site = site.await;
    let server = server_for_sites().await;
    let run = try_tool(&server.mcp().await, paged(&site, "github", json!({"items": "$"})), json!({})).await;
    assert_eq!((output(&run), site.take().len()), (&all_items(), 15));
}

#[tokio::test]
async fn each_page_keeps_to_the_tools_rate() {
    let arrivals = Arc::new(Mutex::new(Vec::new()));
    let log = arrivals.clone();
    let site = Site::answering(move |request| {
        log.lock().unwrap().push(Instant::now());
        list(request)
    });
    let site = site.await;
    let server = server_for_sites().await;
    let mcp = server.mcp().await;
    // At the slower rate a call goes back to the store between its pages.
    for (rate, runs) in [(5.0, 3), (0.4, 1)] {
        let mut tool = paged(&site, "github", json!({"items": "$"}));
        tool["requests_per_second"] = rate.into();
        mcp.call("create_http_tool", tool).await;
        let name = format!("At {rate}");
        mcp.create(&name, json!([call("it", json!({}), None)])).await;
        let began = Instant::now();
        for run in start_many(&mcp, &name, runs).await {
            assert_eq!(output(&mcp.settled(&run).await), &all_items());
        }
        // A slow machine only makes a request later, so this cannot fail by chance.
        let arrivals = std::mem::take(&mut *arrivals.lock().unwrap());
        assert_eq!(arrivals.len(), 3 * runs);
        for (earlier, arrival) in (0..).zip(arrivals) {
            assert!(arrival >= began + Duration::from_secs_f64(1.0 / rate) * earlier, "request {earlier} came early");
        }
    }
}

#[tokio::test]
async fn without_paginate_a_model_is_told_of_the_next_page_and_a_step_is_warned() {
    let office = Office::open().await;
    let next = || Some(format!("{}/tickets?status=open&cursor=k7Qz", office.site.url));
    office.tell("Clerk", "List the tickets.").await;
    office.model.next().await.call(&[("tickets", json!({"status": "open"}))]);
    office.site.next().await.respond(linked(next(), json!([1])));
    let turn = office.model.next().await;
    let told = &turn.results()[0];
    assert_eq!((&told["result"], &told["next_page"]["arguments"]), (&json!([1]), &json!({"cursor": "k7Qz"})));
    turn.say("Done.");

    office.mcp.create("List", json!([call("tickets", json!({}), None)])).await;
    let run = office.mcp.start("List").await;
    office.site.next().await.respond(linked(next(), json!([1])));
    let run = office.mcp.settled(&run).await;
    assert_eq!(output(&run), &json!([1]));
    assert_says(&run["steps"][0]["warning"], "`paginate`");
}
