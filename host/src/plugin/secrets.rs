//! The values that plugins' schemas mark as secret. All that is logged, or stored of a plugin's text, is masked.

use std::sync::Mutex;

use crate::sync::locked;

/// Masking a shorter text would garble every line, and give the text away by where it did.
const MIN_BYTES: usize = 4;

/// Longest first, so that a secret that holds another is masked whole.
static SECRETS: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub fn remember(secret: &str) {
    if secret.len() >= MIN_BYTES {
        let mut secrets = locked(&SECRETS);
        secrets.extend([secret.to_owned(), secret.escape_debug().to_string()]);
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets.dedup();
    }
}

pub fn mask(text: &str) -> String {
    locked(&SECRETS).iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
}
