//! The style sheet, the scripts and the icon.

use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use synapse_base::secret::sha256_hex;

const ASSETS: [(&str, &str, &str); 4] = [
    ("console.css", "text/css; charset=utf-8", include_str!("../assets/console.css")),
    ("console.js", "text/javascript; charset=utf-8", include_str!("../assets/console.js")),
    ("guard.js", "text/javascript; charset=utf-8", include_str!("../assets/guard.js")),
    ("icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

/// It changes with the files, so a browser may keep them for ever.
pub(crate) fn address(name: &str) -> String {
    static VERSION: LazyLock<String> = LazyLock::new(|| sha256_hex(&ASSETS.map(|(.., text)| text).concat()));
    format!("/assets/{name}?v={}", &VERSION[..8])
}

pub(crate) async fn serve(Path(wanted): Path<String>) -> Response {
    match ASSETS.into_iter().find(|(name, ..)| *name == wanted) {
        Some((_, kind, text)) => {
            ([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "max-age=31536000, immutable")], text)
                .into_response()
        }
        None => StatusCode::NOT_FOUND.into_response(),
    }
}
