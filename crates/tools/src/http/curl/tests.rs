use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use synapse_base::json;

use super::*;
use crate::http::body::FORM;
use crate::http::multipart::MULTIPART;
use crate::http::tool::NO_BODY;
use crate::variables::Secrets;

fn read(command: &str) -> Imported {
    let mut imported = import(command, HeaderKeys::ToVariables, &|_, _| true).unwrap();
    imported.tool = imported.tool.checked().unwrap();
    imported
}

fn keys_of(imported: &Imported) -> Vec<(&str, Option<&str>)> {
    imported.keys.iter().map(|key| (key.variable.as_str(), key.value.as_deref())).collect()
}

fn arguments_of(tool: &HttpTool) -> Vec<&str> {
    tool.input_schema["properties"].as_object().unwrap().keys().map(String::as_str).collect()
}

#[test]
fn a_form_with_its_key_as_the_user() {
    let imported = read(
        "$ curl https://api.payments.test/v1/refunds \\\n  -u \"sk_test_4eC39Hq:\" \\\n  -d charge=ch_1 \\\n  \
         -d \"metadata[order_id]\"=6735 --data-urlencode 'note=a & b' -H 'Idempotency-Key: 1234'",
    );
    let tool = &imported.tool;
    assert_eq!((tool.name.as_str(), tool.method.as_str()), ("payments_post_refunds", "POST"));
    assert_eq!(keys_of(&imported), [("PAYMENTS_KEY", Some("sk_test_4eC39Hq"))]);
    assert_eq!(tool.auth, Some(Auth::Basic { username: "{{global.PAYMENTS_KEY}}".into(), password: String::new() }));
    assert_eq!(json!(tool.headers), json!({"Content-Type": FORM}));
    assert_eq!(arguments_of(tool), ["charge", "metadata[order_id]", "note"]);
    assert_eq!(tool.input_schema["properties"]["note"]["examples"][0], "a & b");
}

#[test]
fn stand_ins_become_variables_with_no_value_and_arguments() {
    let imported = read(
        "curl -L -XPATCH -H \"Authorization: Bearer <YOUR-TOKEN>\" -H \"X-Api-Version: 2022-11-28\" \\ \n\
         -H \"x-api-key: $ACME_KEY\" https://api.code.test/repos/{owner}/:repo/issues/$NUMBER?notify=true \\\n\
         -d '{\"title\":\"Found a bug\",\"labels\":[\"bug\"],\"owner\":{\"id\":1}}' | jq .",
    );
    let tool = &imported.tool;
    assert_eq!(keys_of(&imported), [("CODE_TOKEN", None), ("ACME_KEY", None)]);
    assert_eq!(tool.url, "https://api.code.test/repos/{{owner}}/{{repo}}/issues/{{number}}");
    assert_eq!(tool.headers["X-Api-Version"], "2022-11-28");
    assert_eq!(arguments_of(tool), ["owner", "repo", "number", "notify", "title", "labels", "body_owner"]);
    assert_eq!(tool.input_schema["required"], json!(["owner", "repo", "number"]));
    assert!(tool.query.contains_key("notify"));
    assert_eq!(tool.body.as_ref().unwrap()["owner"], "{{body_owner}}");
}

#[test]
fn each_field_beside_a_key_sends_its_own_argument_whatever_its_name() {
    let body = r#"{"api_key": "abcd1234", "args": [1], "state.id": 2, "a b": 3, "a[b]": 4}"#;
    let tool = read(&format!("curl https://jobs.test/run -d '{body}'")).tool;
    let arguments = json!({"args": [5], "state.id": 6, "a_b": 7, "body_a_b": 8});
    let request = tool.request(arguments.as_object().unwrap(), &Secrets::standing_in_for(tool.variables()), None);
    let sent: Value = json::parse(request.unwrap().body().unwrap().as_bytes().unwrap()).unwrap();
    assert_eq!(sent, json!({"api_key": "JOBS_API_KEY", "args": [5], "state.id": 6, "a b": 7, "a[b]": 8}));
}

#[test]
fn a_browsers_own_headers_are_dropped_and_its_cookie_is_a_key() {
    let bash = "curl 'https://shop.test/api/search?filter\\[a\\]=1&api-version=2&api_key=abcd1234' \\\n  \
        -H 'accept: */*' \\\n  -H 'accept-language: en' \\\n  -H 'content-type: application/json' \\\n  \
        -b 'sid=s3cret; theme=dark' \\\n  -H 'sec-ch-ua: \"Chromium\";v=\"140\"' \\\n  -H 'user-agent: Mozilla/5.0' \\\n  \
        --data-raw $'{\"q\":\"it\\'s\\u0021\"}' --compressed";
    let windows = "curl ^\"https://shop.test/api/search?filter^\\[a^\\]=1^&api-version=2^&api_key=abcd1234^\" ^\r\n  \
        -H ^\"accept: */*^\" ^\r\n  -H ^\"content-type: application/json^\" ^\r\n  -b ^\"sid=s3cret; theme=dark^\" ^\r\n  \
        -H ^\"user-agent: Mozilla/5.0^\" ^\r\n  --data-raw ^\"^{^\\^\"q^\\^\":^\\^\"it's^!^\\^\"^}^\"";
    for command in [bash, windows] {
        let imported = read(command);
        let tool = &imported.tool;
        assert_eq!(tool.url, "https://shop.test/api/search?api-version=2&api_key={{global.SHOP_API_KEY}}");
        assert_eq!(Vec::from_iter(tool.headers.keys()), ["accept", "content-type", "Cookie"]);
        assert_eq!(
            keys_of(&imported),
            [("SHOP_COOKIE", Some("sid=s3cret; theme=dark")), ("SHOP_API_KEY", Some("abcd1234"))]
        );
        assert_eq!(arguments_of(tool), ["filter[a]", "q"]);
        assert_eq!(tool.input_schema["properties"]["q"]["examples"][0], "it's!");
    }
}

#[test]
fn each_kind_of_body() {
    let upload = read("curl https://a.test/files -F purpose=scan -F 'file=@\"a.pdf\"'").tool;
    assert_eq!(json!([upload.headers, upload.styles]), json!([{"Content-Type": MULTIPART}, {"file": "file"}]));
    let copied = "curl https://a.test/files -H 'content-type: multipart/form-data; boundary=--B' --data-raw \
        $'----B\\r\\nContent-Disposition: form-data; name=\"purpose\"\\r\\n\\r\\nscan\\r\\n----B\\r\\n\
        Content-Disposition: form-data; name=\"file\"; filename=\"a.pdf\"\\r\\n\\r\\n\\r\\n----B--\\r\\n'";
    assert_eq!(json!(read(copied).tool), json!(upload));

    let search = read("curl -G a.test/search -d q=tea -d tag=a -d tag=b").tool;
    assert_eq!((search.method.as_str(), search.url.as_str()), ("GET", "https://a.test/search"));
    assert_eq!(search.input_schema["properties"]["tag"]["type"], "array");
    assert_eq!(read("curl -X POST https://a.test/ping").tool.body, Some(NO_BODY));
    assert_eq!(read("curl https://a.test -H 'Content-Type: text/xml' -d '<a/>'").tool.body, Some("{{body}}".into()));

    let signed_in = read("curl https://a.test/token -d client_secret=hush-hush -d 'to[0]=x'");
    assert_eq!(json!(signed_in.tool.body), json!({"client_secret": "{{global.A_CLIENT_SECRET}}", "to[0]": "{{to_0}}"}));
}

#[test]
fn a_variable_that_holds_another_key_is_left_alone() {
    let command = "curl https://a.test -H 'Authorization: Bearer abcdef'";
    let imported = import(command, HeaderKeys::ToVariables, &|key, _| key.variable != "A_TOKEN").unwrap();
    assert_eq!(imported.tool.headers["Authorization"], "Bearer {{global.A_TOKEN_2}}");
    let imported = import(command, HeaderKeys::Stay, &|_, _| true).unwrap();
    assert_eq!((imported.tool.headers["Authorization"].as_str(), imported.keys.len()), ("Bearer abcdef", 0));
}

#[test]
fn a_key_under_an_unusual_name_is_kept_nowhere() {
    let key = "a1b2c3d4e5f6a1b2c3d4e5f6";
    let imported = read(&format!(r#"curl 'https://a.test/?code={key}' -d '{{"key": "{key}", "with": ["{key}"]}}'"#));
    assert!(!json::to_text(&imported.tool).contains(key));
    assert_eq!((keys_of(&imported), arguments_of(&imported.tool)), (vec![("A_KEY", Some(key))], vec!["code", "with"]));
}

#[test]
fn what_a_tool_cannot_do_is_refused_with_its_cause() {
    for (command, cause) in [
        ("wget https://a.test", "start with `curl`"),
        ("curl -H 'a: b", "not closed"),
        ("curl -s", "no address"),
        ("curl https://a.test --cert me.pem", "`--cert`"),
        ("curl https://{subdomain}.a.test/", "real host"),
        ("curl https://a.test -d '{\"a\": }'", "not valid JSON"),
        ("curl https://a.test -H Authorization: Bearer abcdef", "quotes are missing"),
    ] {
        let why = import(command, HeaderKeys::ToVariables, &|_, _| true).err().unwrap().message;
        assert!(why.contains(cause) && !why.contains("abcdef"), "{command}: {why}");
    }
}

fn any_json() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        "[a '\"{}\\\\é]{0,6}".prop_map(Value::from)
    ];
    scalar.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::btree_map("[a-c]", inner, 0..3).prop_map(|members| json!(members)),
        ]
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_tool_sends_the_body_that_was_pasted_and_holds_no_key(
        body in prop::collection::btree_map("[a-d ]{1,4}", any_json(), 1..4),
        key in "k[a-w0-9]{12}",
        place in 0..4usize,
    ) {
        let body = json!(body);
        let with_key = [
            format!("-H 'Authorization: Bearer {key}'"),
            format!("--header \"X-Auth-Token:{key}\""),
            format!("-u me:{key}"),
            format!("--url-query access_token={key}"),
        ];
        let quoted = body.to_string().replace('\'', r"'\''");
        let imported = read(&format!("curl https://a.test/things {} --json '{quoted}'", with_key[place]));
        prop_assert!(!json::to_text(&imported.tool).contains(&key));
        prop_assert_eq!(imported.keys[0].value.as_ref(), Some(&key));

        let arguments = body.as_object().unwrap();
        prop_assert_eq!(schema::check(&imported.tool.input_schema, arguments), Ok(()));
        let request = imported.tool.request(arguments, &Secrets::standing_in_for(imported.tool.variables()), None).unwrap();
        prop_assert_eq!(json::parse::<Value>(request.body().unwrap().as_bytes().unwrap()).unwrap(), body);
    }

    #[test]
    fn no_command_makes_it_panic(
        pieces in prop::collection::vec("(-[XHdFuGé]|--json|https://a.test|[ '\"\\\\$^@=:/?&{}<>é\n]|[a-c]{1,3})", 0..14),
    ) {
        if let Ok(imported) = import(&format!("curl {}", pieces.concat()), HeaderKeys::ToVariables, &|_, _| true) {
            _ = imported.tool.checked();
        }
    }
}

#[test]
fn a_key_in_the_path_becomes_a_variable_and_the_id_of_a_thing_stays() {
    let mixed = "a1B2c3D4e5F6g7H8i9J0k1L2";
    for (address, key) in [
        ("hooks.chat.test/services/T024BE7LD/B024BE7LH/KEY", mixed),
        ("hooks.chat.test/services/T024BE7LD/B024BE7LH/KEY", "aBcDeFgHiJkLmNoPqRsTuVwX"),
        ("chat.test/api/webhooks/112233445566778899001/KEY", mixed),
        ("api.chat.test/bot123456:KEY/sendMessage", mixed),
        ("hooks.chat.test/hooks/catch/123456/KEY/", "b7x2kq9"),
        ("chat.test/trigger/door/with/key/KEY", mixed),
        ("chat.test/v6/KEY/latest/USD", mixed),
    ] {
        let imported = read(&format!("curl https://{} -d text=hi", address.replace("KEY", key)));
        assert_eq!(imported.tool.url, format!("https://{}", address.replace("KEY", "{{global.CHAT_KEY}}")));
        assert_eq!(keys_of(&imported), [("CHAT_KEY", Some(key))]);
        assert!(!json::to_text(&imported.tool).to_lowercase().contains(&key.to_lowercase()), "{address}");
    }
    let from_a_manual = read("curl https://hooks.chat.test/services/T0/B0/XXXXXXXXXXXXXXXXXXXXXXXX -d text=hi");
    assert_eq!(keys_of(&from_a_manual), [("CHAT_KEY", None)]);
    for command in [
        format!("curl https://a.test/v1/documents/{mixed}"),
        format!("curl https://a.test/v1/webhooks/{mixed} -H 'Authorization: Bearer abcdef'"),
    ] {
        assert!(read(&command).tool.url.ends_with(mixed), "{command}");
    }
}
