//! Every operation of the catalog, as every role, with another workspace's ids. A new one is covered by being there.

use serde_json::{Value, json};
use synapse_accounts::Role;
use synapse_operations::{ReferenceEntry, Signature, catalog};

use super::workspaces::{CONTENT, filled};
use super::{exported, member};
use crate::console::form_in;
use crate::support::Provider;

/// Ids that name nothing of a workspace's.
const NOT_THEIRS: &str = "customer_id client_id instance_id step_id entry_step_id rubric_id event_id";
/// Any workspace may use the same of these, and must find only its own under them.
const MADE_UP: &str = "user_id conversation_id scope query";
/// These make a thing of their own under the id, or take that away again.
const TAKE_ANY_ID: &str = "create_agent create_memory upload_memory invite_member remove_member send_event";

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

/// With each of `ids` that it takes, and whatever else it requires.
fn arguments(signature: &Signature, ids: &Value) -> Value {
    let required = |name: &str| {
        signature.input_schema.get("required").is_some_and(|all| all.as_array().unwrap().contains(&name.into()))
    };
    let one = |(name, schema): (&String, &Value)| {
        let is_an_id = name.ends_with("_id") || name.ends_with("_ids");
        assert!(!is_an_id || !ids[name].is_null() || is_among(NOT_THEIRS, name), "give the other workspace a {name}");
        let any = match schema["type"].as_str() {
            _ if schema["enum"].is_array() => schema["enum"][1].clone(),
            Some("boolean") => json!(true),
            Some("integer" | "number") => json!(1),
            Some("array") => json!([]),
            Some("object") => json!({}),
            _ => json!("theirs"),
        };
        Some((name.clone(), ids.get(name).cloned().or(required(name).then_some(any))?))
    };
    signature.input_schema["properties"].as_object().unwrap().iter().filter_map(one).collect()
}

fn signatures() -> Vec<ReferenceEntry> {
    synapse_operations::signatures(&catalog::all(&synapse_wire_synap::OPERATIONS))
}

#[test]
fn the_roles_are_as_recorded() {
    let mut roles = Vec::from_iter(signatures().into_iter().map(|entry| {
        (entry.role, entry.signature.name.clone() + if entry.allows_the_memory_role { ", and memory" } else { "" })
    }));
    roles.sort();
    insta::assert_snapshot!("roles", roles.iter().map(|(role, name)| format!("{role} {name}\n")).collect::<String>());
}

#[tokio::test]
async fn no_role_reaches_above_itself_or_into_another_workspace() {
    let (model, server) = Provider::with_server().await;
    let (_, ids) = filled(&server, &model, "theirs").await;
    let held = || {
        let mut rows = exported(&server, "theirs");
        rows[0]["bundle"]["exported_at"].take();
        rows.retain(|row| row["action"] != "export_workspace");
        rows
    };
    let before = held();
    server.cli(&["workspaces", "create", "ours"]);
    let mut own_place = ids.clone();
    let mut faults = Vec::new();
    own_place.as_object_mut().unwrap().shift_remove("workspace");

    for role in [Role::Memory, Role::Viewer, Role::Approver, Role::Runner, Role::Builder, Role::Admin, Role::Owner] {
        let name = role.to_string();
        let key = server.cli(&["keys", "create", "--name", &name, "--role", &name, "--workspace", "ours"]);
        let person = if role == Role::Memory { None } else { Some(member(&server, "ours", &name, &name).await) };
        let token = match &person {
            Some(person) => form_in(&person.read("/").await, "form.who").1,
            None => Vec::new(),
        };
        for entry in signatures() {
            let signature = entry.signature;
            let has_the_role = role >= entry.role || (role == Role::Memory && entry.allows_the_memory_role);
            let mut tries = vec![arguments(signature, &ids), arguments(signature, &own_place)];
            tries.dedup();
            for given in tries {
                let operation = &signature.name;
                let members = given.as_object().unwrap();
                let (status, reply) = server.operation(&key, operation, given.clone()).await;
                let is_only_in_the_console = reply["error"]["message"]
                    .as_str()
                    .is_some_and(|why| why.starts_with("There is no tool `") && why.contains(operation));
                let mut outcomes = Vec::from_iter((!is_only_in_the_console).then(|| (status, reply.to_string())));
                if let Some(person) = &person {
                    let fields = members.iter().map(|(name, value)| (format!("json/{name}"), value.to_string()));
                    let response = person
                        .post(&format!("/do/{operation}"), &[token.clone(), fields.collect()].concat())
                        .send()
                        .await
                        .unwrap();
                    outcomes.push((response.status().as_u16(), response.text().await.unwrap()));
                }
                let names_theirs = members.keys().any(|name| ids.get(name).is_some() && !is_among(MADE_UP, name))
                    && !is_among(TAKE_ANY_ID, operation);
                for (status, reply) in outcomes {
                    let is_right = status < 500
                        && !reply.contains(CONTENT)
                        && (status == 403) == (!has_the_role || members.contains_key("workspace"))
                        && (status >= 400 || !names_theirs);
                    faults.extend(
                        (!is_right).then(|| format!("{operation} as {role} with {given}: {status} {reply:.300}")),
                    );
                }
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert_eq!(held(), before);
}
