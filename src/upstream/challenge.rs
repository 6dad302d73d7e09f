//! The token login of container registries, which even anonymous pulls need: a 401 names a realm that hands out a
//! bearer token for one image. A Basic challenge needs nothing here, since configured credentials are always sent.

use super::{Call, Response, Upstream};
use crate::http::Headers;
use crate::json::from_text;
use serde_json::Value;
use std::io::Read;
use url::Url;

const MAX_TOKENS: usize = 256;
const MAX_REPLY: u64 = 1 << 20;

impl Upstream {
    /// Makes a call. A token is used until the registry rejects it, and is then renewed once.
    pub(super) fn answering_challenges(&self, call: Call) -> Result<Response, String> {
        let url = call.target.url(&self.root).ok_or("a link cannot be read as a URL")?;
        let scope = scope_of(url.path()).filter(|_| call.headers.get("Authorization").is_none());
        let with = |token: Option<&String>| {
            let authorization = call.headers.get("Authorization").or(token.map(String::as_str));
            self.follow(call, url.clone(), authorization.or(self.authorization.as_deref()), &self.root)
        };
        let Some(scope) = scope else { return with(None) };
        let known = self.tokens.lock().get(&scope).cloned();
        let response = with(known.as_ref())?;
        let is_own_challenge = response.status == 401 && response.url.origin() == self.root.origin();
        let mut challenges = response.headers.iter().filter(|(name, _)| name.eq_ignore_ascii_case("WWW-Authenticate"));
        let realm = challenges.find_map(|(_, challenge)| realm_in(challenge, &scope)).filter(|_| is_own_challenge);
        drop(challenges);
        let Some(realm) = realm else { return Ok(response) };
        let Some(token) = self.log_in(call, &realm)? else { return Ok(response) };
        let mut tokens = self.tokens.lock();
        if tokens.len() >= MAX_TOKENS {
            tokens.clear();
        }
        tokens.insert(scope, token.clone());
        drop(tokens);
        with(Some(&token))
    }

    /// The value for `Authorization`, or `None` when the realm refuses.
    fn log_in(&self, call: Call, realm: &Url) -> Result<Option<String>, String> {
        // The realm is often another host. It gets the credentials unless that would take them out of TLS.
        let credentials =
            self.authorization.as_deref().filter(|_| [self.root.scheme(), "https"].contains(&realm.scheme()));
        let response = self.follow(Call::get(call.target, &Headers::default()), realm.clone(), credentials, realm)?;
        match response.status {
            200 => {}
            401 | 403 => return Ok(None),
            status => return Err(format!("its token service answered {status}")),
        }
        let text = std::io::read_to_string(response.body.take(MAX_REPLY)).unwrap_or_default();
        let reply: Value = from_text(&text).unwrap_or_default();
        let token = ["token", "access_token"].iter().find_map(|name| reply[name].as_str().filter(|t| !t.is_empty()));
        Ok(Some(format!("Bearer {}", token.ok_or("its token service gave no token")?)))
    }
}

/// Built from the request: some challenges hold a placeholder, and some services refuse anything but `pull`.
fn scope_of(path: &str) -> Option<String> {
    let mut parts = path.split_once("/v2/")?.1.rsplitn(3, '/').skip(1);
    let (kind, name) = (parts.next()?, parts.next()?);
    matches!(kind, "manifests" | "blobs" | "tags" | "referrers").then(|| format!("repository:{name}:pull"))
}

/// Where to ask for a token.
fn realm_in(challenge: &str, scope: &str) -> Option<Url> {
    let (_, parameters) = challenge.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("Bearer"))?;
    let mut realm = Url::parse(parameter(parameters, "realm")?).ok()?;
    let service = parameter(parameters, "service").map(|service| ("service", service));
    realm.query_pairs_mut().extend_pairs(service).append_pair("scope", scope);
    Some(realm)
}

/// A quoted value may hold commas.
fn parameter<'a>(mut rest: &'a str, wanted: &str) -> Option<&'a str> {
    loop {
        let (name, after) = rest.split_once('=')?;
        let value;
        (value, rest) = match after.trim_start().strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => after.split_once(',').unwrap_or((after, "")),
        };
        if name.trim_matches([',', ' ']).eq_ignore_ascii_case(wanted) {
            return Some(value.trim());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHALLENGE: &str =
        r#"bearer scope="repository:x:pull,push", Realm="https://a.example/t?k=1",service=b.example"#;

    #[test]
    fn the_scope_comes_from_the_request() {
        let scope = scope_of("/v2/a/blobs/manifests/1.0").unwrap();
        let expected = "https://a.example/t?k=1&service=b.example&scope=repository%3Aa%2Fblobs%3Apull";
        assert_eq!(realm_in(CHALLENGE, &scope).unwrap().as_str(), expected);
        assert_eq!(
            (scope_of("/a.example/x/v2/@v/list"), realm_in("Basic realm=\"https://a.example\"", "")),
            (None, None)
        );
    }

    #[test]
    fn any_challenge_gives_our_scope_or_nothing() {
        crate::fuzz::text_mutations(&[CHALLENGE], 1000, |text| {
            assert!(realm_in(text, "own").is_none_or(|realm| realm.query().unwrap().ends_with("scope=own")));
        });
    }
}
