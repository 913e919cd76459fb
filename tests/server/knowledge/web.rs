//! Documents from a website, which is on loopback.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{AppendHeaders, Html, IntoResponse, Response};
use serde_json::json;
use synapse_base::ids::new_id;
use synapse_base::secret::sha256_hex;

use super::{BASE, files};
use crate::support::{Mcp, Output, Server, assert_says, each};

#[derive(Clone)]
enum Resource {
    /// It has an `ETag`.
    File(&'static str, Vec<u8>),
    /// A page with no `ETag`, and with other bytes at each request.
    Dynamic(&'static str),
    /// A page with an `X-Robots-Tag` header for each rule.
    Ruled([&'static str; 2], &'static str),
    Redirect(String),
    RedirectForNow(&'static str),
    Status(StatusCode),
    /// It answers 429 once.
    Busy(Box<Resource>),
}

#[derive(Default)]
struct Contents {
    resources: BTreeMap<String, Resource>,
    /// Each request's path, and the status that it got.
    log: Vec<(String, u16)>,
}

#[derive(Clone)]
struct Site {
    url: String,
    contents: Arc<Mutex<Contents>>,
}

fn page(body: &str) -> Resource {
    Resource::File("text/html; charset=utf-8", format!("<!doctype html><body>{body}").into())
}

async fn serve(State(contents): State<Arc<Mutex<Contents>>>, uri: Uri, headers: HeaderMap) -> Response {
    let mut contents = contents.lock().unwrap();
    let response = match contents.resources.get(uri.path()).cloned() {
        Some(Resource::File(kind, bytes)) => {
            let etag = format!("\"{}\"", sha256_hex(&bytes));
            match headers.get("if-none-match").is_some_and(|known| *known == *etag) {
                true => StatusCode::NOT_MODIFIED.into_response(),
                false => ([("content-type", kind), ("etag", &etag)], bytes).into_response(),
            }
        }
        Some(Resource::Dynamic(body)) => {
            ([("content-type", "text/html")], format!("<script>token = '{}'</script>{body}", new_id("t")))
                .into_response()
        }
        Some(Resource::Ruled(rules, body)) => {
            (AppendHeaders(rules.map(|rule| ("x-robots-tag", rule))), Html(body)).into_response()
        }
        Some(Resource::Redirect(target)) => (StatusCode::MOVED_PERMANENTLY, [("location", target)]).into_response(),
        Some(Resource::RedirectForNow(target)) => (StatusCode::FOUND, [("location", target)]).into_response(),
        Some(Resource::Status(status)) => status.into_response(),
        Some(Resource::Busy(then)) => {
            contents.resources.insert(uri.path().into(), *then);
            (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "0")]).into_response()
        }
        None => StatusCode::NOT_FOUND.into_response(),
    };
    contents.log.push((uri.path().into(), response.status().as_u16()));
    response
}

impl Site {
    async fn start(address: &str) -> Self {
        let listener = tokio::net::TcpListener::bind((address, 0)).await.unwrap();
        let site = Self { url: format!("http://{}", listener.local_addr().unwrap()), contents: Arc::default() };
        tokio::spawn(
            axum::serve(listener, axum::Router::new().fallback(serve).with_state(site.contents.clone())).into_future(),
        );
        site
    }

    fn put(&self, path: &str, resource: Resource) {
        self.contents.lock().unwrap().resources.insert(path.into(), resource);
    }

    fn take_log(&self) -> Vec<(String, u16)> {
        std::mem::take(&mut self.contents.lock().unwrap().log)
    }
}

async fn site_and_server() -> (Site, Server, Mcp) {
    let server = Server::start_with(&[], &[("SYNAPSE_ALLOW_PRIVATE_HOSTS", "127.0.0.1")]).await;
    let mcp = server.mcp().await;
    mcp.new_base(BASE).await;
    (Site::start("127.0.0.1").await, server, mcp)
}

fn add(server: &Server, arguments: &[&str]) -> Output {
    Output::of(&mut server.command(&[&["knowledge", "add", BASE], arguments].concat()), "")
}

#[tokio::test(flavor = "multi_thread")]
async fn a_page_is_fetched_through_its_redirects_and_read_as_its_server_declares() {
    let (site, server, mcp) = site_and_server().await;
    site.put("/old", Resource::Redirect("/prices".into()));
    let html = b"<nav>Menu</nav><h1>Prices</h1><p>A desk costs \xa4 300.</p>";
    site.put("/prices", Resource::File("text/html; charset=iso-8859-15", html.into()));
    let url = format!("{}/old", site.url);
    let arguments = json!({"kb": BASE, "url": format!("{url}#top")});
    let added = mcp.call("add_document", arguments.clone()).await;
    assert_eq!((&added["name"], &added["metadata"]["source"]), (&json!(url), &json!("web")));
    assert_eq!(mcp.passages("desk").await[0]["text"], "Prices\n\nA desk costs € 300.");
    assert_eq!(mcp.call("add_document", arguments).await["unchanged"], true);
    assert_eq!(site.take_log().pop(), Some(("/prices".into(), 304)));
    assert_says(add(&server, &[&url, "--metadata", "team=sales"]).stdout, "1 replaced");
}

#[tokio::test(flavor = "multi_thread")]
async fn what_cannot_be_fetched_is_refused_with_its_cause_and_each_hop_passes_the_guard() {
    let (site, _server, mcp) = site_and_server().await;
    let unlisted = Site::start("127.0.0.2").await;
    site.put("/away", Resource::Redirect(unlisted.url.clone()));
    site.put("/circle", Resource::Redirect("/circle".into()));
    for (url, words) in [
        (format!("{}/missing", site.url), "404"),
        (format!("{}/circle", site.url), "redirects more than"),
        (format!("{}/away", site.url), "SYNAPSE_ALLOW_PRIVATE_HOSTS"),
        (unlisted.url.clone(), "SYNAPSE_ALLOW_PRIVATE_HOSTS"),
        ("file:///notes.txt".into(), "must start with http"),
    ] {
        assert_says(mcp.refused("add_document", json!({"kb": BASE, "url": url}), "unreadable_document").await, words);
    }
    assert!(unlisted.take_log().is_empty());
    mcp.refused("add_document", json!({"kb": BASE, "url": site.url, "text": "Both"}), "invalid_arguments").await;
    assert_eq!(mcp.call("list_documents", json!({"kb": BASE})).await["documents"], json!([]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_crawl_keeps_to_the_site_and_its_robots_txt_and_takes_only_what_changed() {
    let (site, server, mcp) = site_and_server().await;
    let other = Site::start("127.0.0.1").await;
    site.put("/robots.txt", Resource::File("text/plain", "User-agent: *\nDisallow: /handbook/private".into()));
    site.put("/handbook", Resource::Redirect("/handbook/".into()));
    let links = [
        "leave#top",
        "news",
        "private",
        "sneaky",
        "draft",
        "memo",
        "gone",
        "logo",
        "index.html",
        "/files/pay.pdf",
        "/blog/",
        &other.url,
    ];
    let menu: String = links.iter().map(|link| format!("<a href='{link}'>Link</a>")).collect();
    site.put("/handbook/", page(&format!("<nav>{menu}</nav><p>Welcome.</p>")));
    site.put(
        "/handbook/leave",
        Resource::Busy(page("<p>Leave is sixteen weeks. <a href='more/hours'>Hours</a></p>").into()),
    );
    site.put(
        "/handbook/more/hours",
        page("<meta name=robots content='max-image-preview: none'><p>We open at nine.</p>"),
    );
    site.put("/handbook/news", Resource::Dynamic("<p>The canteen has moved.</p>"));
    site.put("/handbook/sneaky", Resource::Redirect("/handbook/private/salaries".into()));
    site.put("/handbook/draft", page("<meta name=robots content=noindex><p>Hush</p>"));
    site.put("/handbook/memo", Resource::Ruled(["noarchive", "noindex"], "<p>Hush, hush</p>"));
    site.put("/handbook/logo", Resource::File("image/png", Vec::new()));
    site.put("/files/pay.pdf", Resource::File("application/pdf", files::pdf(&["Pay day is the last Friday."])));
    let start = format!("{}/handbook", site.url);
    let first = add(&server, &[&start, "--crawl"]);
    assert_eq!(
        (first.code, first.stdout.trim()),
        (0, "Handbook: 5 added, 0 replaced, 0 unchanged, 0 removed, 0 failed"),
        "{first:?}"
    );
    assert_says(&first.stderr, "Skipped 2 because robots.txt does not allow it");
    assert_says(&first.stderr, "Skipped 1 because the link is broken");
    let log = site.take_log();
    assert!(log.iter().all(|(path, _)| !path.contains("private") && !path.contains("blog")), "{log:?}");
    assert!(other.take_log().is_empty() && mcp.finds(json!({"query": "hush"})).await.is_empty());
    assert_eq!(mcp.finds(json!({"query": "friday"})).await, [format!("{}/files/pay.pdf", site.url)]);

    site.put("/handbook/more/hours", page("<p>We open at ten.</p>"));
    assert_says(add(&server, &[&start, "--crawl"]).stdout, "0 added, 1 replaced, 4 unchanged");
    assert!(site.take_log().contains(&("/handbook/leave".into(), 304)));

    site.put("/handbook/leave", Resource::Status(StatusCode::INTERNAL_SERVER_ERROR));
    assert_says(add(&server, &[&start, "--crawl", "--prune"]).stdout, "0 removed, 1 failed");
    assert_says(add(&server, &[&start, "--crawl", "--prune", "--max-pages", "1"]).stdout, "1 unchanged, 0 removed");
    site.put("/handbook/leave", Resource::Status(StatusCode::GONE));
    assert_says(add(&server, &[&start, "--crawl", "--prune"]).stdout, "2 removed, 0 failed");
    let documents = mcp.call("list_documents", json!({"kb": BASE})).await;
    assert_eq!(each(&documents["documents"], "name").len(), 3);

    site.put("/robots.txt", Resource::Status(StatusCode::SERVICE_UNAVAILABLE));
    assert_says(add(&server, &[&start, "--crawl"]).stderr, "the site is not crawled");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_site_that_is_down_or_behind_a_sign_in_loses_no_document() {
    let (site, server, mcp) = site_and_server().await;
    site.put("/handbook/", page("<p>Welcome. <a href=a>A</a> <a href=b>B</a> <a href=c>C</a></p>"));
    ["/handbook/a", "/handbook/b", "/handbook/c"]
        .iter()
        .for_each(|path| site.put(path, page("<p>A bonus is paid.</p>")));
    site.put("/login", page("<p>Please sign in.</p><form><input type=password></form>"));
    let url = |path: &str| format!("{}{path}", site.url);
    let prune = |path: &str| add(&server, &[&url(path), "--crawl", "--prune"]);
    assert_says(prune("/handbook/").stdout, "4 added");

    site.put("/handbook/a", Resource::RedirectForNow("/login"));
    assert_says(prune("/handbook/").stdout, "0 removed, 1 failed");
    assert_says(add(&server, &[&url("/handbook/a")]).stderr, "asks for a password");
    site.put("/handbook", Resource::RedirectForNow("/login"));
    assert_says(prune("/handbook").stderr, "asks for a password");
    site.put("/handbook/", Resource::RedirectForNow("/login"));
    assert_says(prune("/handbook/").stderr, "outside its folder");
    site.put("/handbook/", page("<p>Down for maintenance.</p>"));
    assert_says(prune("/handbook/").stderr, "The site may be down");
    assert_eq!(mcp.finds(json!({"query": "bonus"})).await.len(), 3);
}
