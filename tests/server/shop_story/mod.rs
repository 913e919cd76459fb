//! A shop's orders, as `examples/shop.bundle.json` and the manual set them up.

#[cfg(target_os = "linux")]
mod kills;
mod outside;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Server, eventually};
use crate::tools::site::set_variable;
use crate::webhooks::senders::{hex_signature, stripe_signature};
use outside::{ACCESS_TOKEN, Outside, SHOP_SECRET, TWILIO_ACCOUNT, TWILIO_FROM, TWILIO_TOKEN, Text};

const STRIPE_SECRET: &str = "whsec_c2hvcCdzIHNlY3JldA";
const CARRIER_SECRET: &str = "carrier-secret-e4d909c2";
const PHONE: &str = "+15005550009";
const SETTINGS: &[(&str, &str)] = &[("SYNAPSE_ALLOW_PRIVATE_HOSTS", "127.0.0.1")];

struct Shop {
    server: Server,
    outside: Outside,
    stripe_path: String,
    carrier_path: String,
}

impl Shop {
    async fn on(server: Server) -> Self {
        let outside = Outside::start().await;
        for (name, value, sites) in [
            ("SHOP_URL", outside.shop.url.as_str(), &[&outside.shop][..]),
            ("SHOP_SECRET", SHOP_SECRET, &[&outside.shop]),
            ("TWILIO_ACCOUNT", TWILIO_ACCOUNT, &[&outside.twilio]),
            ("TWILIO_TOKEN", TWILIO_TOKEN, &[&outside.twilio]),
            ("TWILIO_FROM", TWILIO_FROM, &[&outside.twilio]),
            ("STRIPE_WEBHOOK_SECRET", STRIPE_SECRET, &[]),
            ("CARRIER_SECRET", CARRIER_SECRET, &[]),
        ] {
            set_variable(&server, name, value, sites).await;
        }
        let bundle = include_str!("../../../examples/shop.bundle.json");
        let file = server.file("shop.json");
        std::fs::write(&file, bundle.replace("https://api.twilio.com", &outside.twilio.url)).unwrap();
        let imported = server.cli(&["import", &file]);
        assert!(!imported.contains("warning"), "{imported}");

        let mcp = server.mcp().await;
        let stripe = json!({"orchestration_id": "Orders", "event_types": ["checkout.session.completed"],
                            "verify": {"scheme": "stripe", "variable": "STRIPE_WEBHOOK_SECRET"}});
        let carrier = json!({"event": "shipped", "key_path": "order_id", "dedupe_by": "id",
                             "verify": {"scheme": "hmac", "header": "X-Carrier-Signature", "variable": "CARRIER_SECRET"}});
        let path_of = async |webhook| mcp.call("create_webhook", webhook).await["path"].as_str().unwrap().to_owned();
        Self { stripe_path: path_of(stripe).await, carrier_path: path_of(carrier).await, server, outside }
    }

    /// Returns the id of the order's run, or `None` if the server has died.
    async fn stripe_says_paid(&self, order: &str) -> Option<String> {
        let checkout =
            json!({"object": "checkout.session", "client_reference_id": order, "customer_details": {"phone": PHONE}});
        let event = json!({"id": format!("evt_{order}"), "object": "event", "type": "checkout.session.completed",
                           "data": {"object": checkout}});
        let body = format!("{event:#}");
        let reply = self
            .deliver(&self.stripe_path, "Stripe-Signature", stripe_signature(STRIPE_SECRET, &body, 0), body)
            .await?;
        Some(reply["run_id"].as_str().unwrap().into())
    }

    async fn carrier_says_shipped(&self, order: &str) -> Option<Value> {
        let body = json!({"id": format!("scan_{order}"), "order_id": order, "tracking_number": format!("jd{order}")})
            .to_string();
        self.deliver(&self.carrier_path, "X-Carrier-Signature", hex_signature(CARRIER_SECRET, &body), body).await
    }

    async fn deliver(&self, path: &str, header: &str, signature: String, body: String) -> Option<Value> {
        let request =
            self.server.http(Method::POST, path).header(header, signature).header("content-type", "application/json");
        let reply = request.body(body).send().await.ok()?;
        assert!(reply.status().is_success(), "{reply:?}");
        reply.json().await.ok()
    }

    /// Returns `None` if the server has died.
    async fn call(&self, operation: &str, arguments: Value) -> Option<Value> {
        let request = self.server.http(Method::POST, &format!("/api/v1/operations/{operation}"));
        request.bearer_auth(&self.server.key).json(&arguments).send().await.ok()?.json().await.ok()
    }

    /// Returns the run once it waits for the carrier, has paused or has ended.
    async fn at_rest(&self, run_id: &str) -> Option<Value> {
        let rests = |run: &Value| run["status"] != "running" || run["waiting_for"].is_array();
        eventually(async || match self.call("get_run", json!({"run_id": run_id})).await {
            Some(run) => rests(&run).then_some(Some(run)),
            None => Some(None),
        })
        .await
    }

    #[track_caller]
    fn assert_done(&self, order: &str, run: &Value) {
        assert_eq!(run["response"], format!("Order {order} has shipped as JD{order}."), "{run}");
        let body = format!("Order {order}: 3 Salt & Pepper, 1 Crème fraîche, 2 Oil 100%, 23.65 EUR in all.");
        assert_eq!(self.outside.texts_about(order), [Text { to: PHONE.into(), body }]);
    }

    async fn count_runs(&self) -> usize {
        self.call("list_runs", json!({"limit": 100})).await.unwrap()["runs"].as_array().unwrap().len()
    }
}

#[tokio::test]
async fn each_order_is_texted_once_and_ends_when_it_ships_whichever_comes_first() {
    let mut shop = Shop::on(Server::start_with(&[], SETTINGS).await).await;
    let first = shop.stripe_says_paid("1001").await.unwrap();
    assert_eq!(shop.stripe_says_paid("1001").await.unwrap(), first);
    let waiting = shop.at_rest(&first).await.unwrap();
    assert_eq!(waiting["waiting_for"][0]["key"], "1001", "{waiting}");

    shop.carrier_says_shipped("1002").await.unwrap();
    let second = shop.stripe_says_paid("1002").await.unwrap();
    let mcp = shop.server.mcp().await;
    shop.assert_done("1002", &mcp.settled(&json!({"run_id": second})).await);
    assert_eq!(shop.outside.shop.take_lines().iter().filter(|line| *line == "POST /oauth/token").count(), 1);

    let mcp = shop.server.kill_and_restart().await;
    assert_eq!(shop.stripe_says_paid("1001").await.unwrap(), first);
    shop.carrier_says_shipped("1001").await.unwrap();
    let run = mcp.settled(&waiting).await;
    shop.assert_done("1001", &run);
    assert_eq!(shop.count_runs().await, 2);
    let all_that_is_shown = format!("{run}{}", shop.server.log().concat());
    for secret in [SHOP_SECRET, TWILIO_TOKEN, ACCESS_TOKEN, STRIPE_SECRET, CARRIER_SECRET] {
        assert!(!shop.server.has_on_disk(secret) && !all_that_is_shown.contains(secret), "{secret}");
    }
}
