//! Keeps the passwords of a config's URLs out of the positions in the table.
//!
//! A plugin that reads several feeds may well name each position by its URL. The password is masked on the way into the
//! table and put back on the way out, so the plugin finds its positions again, also under a new password.

use std::collections::BTreeSet;

use hydrant_abi::message::{Advance, Checkpoint, Connect};
use hydrant_base::text::sha256;
use hydrant_base::urls::{MASK, Password, passwords};
use serde_json::Value;

use crate::json::map_texts;

#[derive(Default)]
pub struct StoredUrls {
    /// The text around each password, as in the config and as in the table.
    forms: Vec<(String, String)>,
    /// Moves the stored positions that still hold a password, with the first commit.
    corrections: Checkpoint,
}

impl StoredUrls {
    /// Puts the passwords back into the request's positions.
    pub fn restoring(request: &mut Connect) -> Self {
        let mut found = BTreeSet::new();
        map_texts(request.config.clone(), &mut |text| {
            found.extend(
                passwords(text)
                    .iter()
                    .map(|password| forms_of(password, text)),
            );
            String::new()
        });
        let mut urls = Self::default();
        for (plain, masked) in &found {
            // URLs that differ in nothing but their passwords must not share a position.
            let is_ambiguous = found
                .iter()
                .any(|other| other.1 == *masked && other.0 != *plain);
            let mask = if is_ambiguous {
                format!("{MASK}{}", &sha256(plain)[..8])
            } else {
                MASK.into()
            };
            urls.forms
                .push((plain.clone(), masked.replace(MASK, &mask)));
        }
        if urls.forms.is_empty() {
            return urls;
        }
        for (key, position) in &request.checkpoint {
            let masked = (
                urls.mask_stored(key),
                map_texts(position.clone(), &mut |text| urls.mask_stored(text)),
            );
            if (&masked.0, &masked.1) != (key, position) {
                urls.corrections
                    .extend([(key.clone(), Value::Null), masked]);
            }
        }
        let restore = |text: &str| urls.restore(&urls.mask_stored(text));
        map_positions(&mut request.checkpoint, restore);
        for sibling in &mut request.siblings {
            map_positions(&mut sibling.checkpoint, restore);
            sibling.holds = sibling.holds.iter().map(|key| restore(key)).collect();
        }
        urls
    }

    pub fn masked(&mut self, mut advance: Advance) -> Advance {
        if self.forms.is_empty() {
            return advance;
        }
        map_positions(&mut advance.changes, |text| self.mask(text));
        advance.changes = std::mem::take(&mut self.corrections)
            .into_iter()
            .chain(advance.changes)
            .collect();
        advance.holds = advance
            .holds
            .map(|keys| keys.iter().map(|key| self.mask(key)).collect());
        advance
    }

    fn mask(&self, text: &str) -> String {
        self.forms
            .iter()
            .fold(text.into(), |text, (plain, masked)| {
                text.replace(plain, masked)
            })
    }

    /// A stored position may hold an earlier password of the same user and host.
    fn mask_stored(&self, text: &str) -> String {
        let of_users = passwords(text)
            .into_iter()
            .filter(|password| password.range.end < password.setting.end);
        let known = of_users
            .map(|password| forms_of(&password, text))
            .filter(|(_, masked)| self.forms.iter().any(|form| form.1 == *masked));
        known.fold(self.mask(text), |text, (plain, masked)| {
            text.replace(&plain, &masked)
        })
    }

    fn restore(&self, text: &str) -> String {
        self.forms
            .iter()
            .fold(text.into(), |text, (plain, masked)| {
                text.replace(masked, plain)
            })
    }
}

fn forms_of(Password { range, setting }: &Password, text: &str) -> (String, String) {
    (
        text[setting.clone()].into(),
        [
            &text[setting.start..range.start],
            MASK,
            &text[range.end..setting.end],
        ]
        .concat(),
    )
}

fn map_positions(positions: &mut Checkpoint, mut map: impl FnMut(&str) -> String) {
    let entries = std::mem::take(positions).into_iter();
    *positions = entries
        .map(|(key, position)| (map(&key), map_texts(position, &mut map)))
        .collect();
}
