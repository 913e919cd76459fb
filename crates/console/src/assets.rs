//! The style sheets, the scripts and the icon.

use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use synapse_base::secret::sha256_hex;

macro_rules! assets {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../assets/", $name)))),*] };
}

/// Each file's name and its text.
static ASSETS: &[(&str, &str)] = assets![
    "building.css",
    "building.js",
    "common.js",
    "console.css",
    "console.js",
    "forms.js",
    "guard.js",
    "icon.svg",
    "live.js",
    "tokens.js",
    "unsent.js"
];

/// An asset's folder changes with the files. So a browser may keep them for ever, also a script that another imports.
pub(crate) fn address(name: &str) -> String {
    static VERSION: LazyLock<String> =
        LazyLock::new(|| sha256_hex(&ASSETS.iter().map(|(_, text)| *text).collect::<String>()));
    format!("/assets/{}/{name}", &VERSION[..8])
}

pub(crate) async fn serve(Path((_version, name)): Path<(String, String)>) -> Response {
    let Some((_, text)) = ASSETS.iter().find(|(known, _)| *known == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let content_type = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    let headers = [(header::CONTENT_TYPE, content_type), (header::CACHE_CONTROL, "max-age=31536000, immutable")];
    (headers, *text).into_response()
}
