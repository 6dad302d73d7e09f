//! The Hugging Face Hub: models, datasets and spaces, each a git repository.
//!
//! - A file on a branch or tag is the file at the commit that the repository's description names, so a snapshot is
//!   consistent, and one fetched by commit also answers for `main`.
//! - The client learns a file's commit, name in its cache and size from HEAD, and waits only ten seconds for it.
//! - Xet would take downloads past the mirror, so no header, field or route of it gets through.
//! - A revision may hold a slash, which travels as `%2F` and stays so in keys.

use super::json::JsonStream;
use super::*;
use crate::digest::Algorithm;
use crate::http::{encode_path, encode_segment};
use crate::json::from_text;
use crate::sorting::Arrange;
use crate::text::is_made_of;
use crate::upstream::Target;
use serde_json::Value;

pub struct HuggingFace;

const KINDS: [&str; 3] = ["models", "datasets", "spaces"];
const COMMIT: &str = "X-Repo-Commit";
const LINKED_ETAG: &str = "X-Linked-ETag";
/// Of a thousand files each.
const MAX_TREE_PAGES: usize = 200;

impl Adapter for HuggingFace {
    fn about(&self) -> &'static About {
        &About {
            name: "huggingface",
            title: "Hugging Face",
            prefix: "huggingface",
            purpose: "Models and datasets for huggingface_hub",
            default_upstreams: &[("huggingface", "https://huggingface.co")],
            kept_headers: &[COMMIT, LINKED_ETAG, "X-Linked-Size", "X-Error-Code", "X-Error-Message", "Link"],
            passes_denials: true,
            client_token_prefix: Some("Bearer hf_"),
            purl: "huggingface",
            ..About::USUAL
        }
    }

    fn normalize(&self, name: &str) -> String {
        name.strip_prefix("models/").unwrap_or(name).to_ascii_lowercase()
    }

    fn describe(&self, ask: &Ask) -> Option<Route> {
        let segments = ask.path.segments();
        let ["api", rest @ ..] = &segments[..] else {
            let (repo, revision, path) = split_file(&segments)?;
            return Some(repo.file(revision, &path).into());
        };
        // The Hub's redirects to `resolve-cache` are followed here, so to a client it is only a way round policy.
        let is_xet = |segment: &&str| segment.starts_with("xet-") && segment.ends_with("-token");
        if rest.iter().any(is_xet) || rest.first().is_some_and(|first| first.starts_with("resolve-cache")) {
            return None;
        }
        let cached = || match rest {
            [kind, rest @ ..] if KINDS.contains(kind) => {
                match Repo::split(kind, rest, &["revision", "tree", "refs"])? {
                    (repo, tail @ ([] | ["refs"] | ["revision", _] | ["tree", _, ..])) => {
                        Some(repo.api(tail, ask.query))
                    }
                    _ => None,
                }
            }
            _ => None,
        };
        Some(cached().map_or_else(|| forward(ask), Route::Cached))
    }

    fn describe_post(&self, ask: &Ask) -> Option<Route> {
        matches!(ask.path.segments()[..], ["api", .., "paths-info", _]).then(|| forward(ask))
    }

    /// Where the commit cannot be learnt, the file is asked for by its branch, and that request reports the cause.
    fn resolve(&self, resource: Resource, sources: &dyn Sources) -> Result<Resource> {
        let at_its_commit = || {
            let segments: Vec<_> = resource.key.split('/').collect();
            let (repo, revision, path) = split_file(&segments)?;
            Some(repo.file(&repo.commit(revision, sources).ok()?, &path))
        };
        Ok((resource.class == Class::Replaceable).then(at_its_commit).flatten().unwrap_or(resource))
    }

    /// A large file's linked ETag is its SHA-256. A small one's is a git hash, which is not of the bytes alone.
    fn promised_checksum(&self, _: &Resource, headers: &Headers) -> Option<Checksum> {
        Checksum::from_hex(Algorithm::Sha256, headers.get(LINKED_ETAG)?.trim_matches('"'))
    }

    fn scan(&self, resource: &Resource, document: &Document, _: &mut dyn FnMut(Release)) -> Result<()> {
        match resource.class {
            Class::Index if resource.form.is_some() => read_tree(document).map(drop),
            Class::Index => JsonStream::document(document.reader(), |stream, _| stream.skip()),
            _ => Ok(()),
        }
    }

    fn render(&self, _: &Resource, document: &Document, _: &dyn View, out: &mut dyn Write) -> Result<Headers> {
        let mut tree = read_tree(document)?;
        tree.iter_mut().filter_map(Value::as_object_mut).for_each(|file| drop(file.shift_remove("xetHash")));
        out.write_all(Value::from(tree).to_string().as_bytes())?;
        Ok(document.headers.only(&["Link"]).with("Content-Type", "application/json"))
    }

    fn dress(&self, resource: &Resource, _: &str, headers: &mut Headers) {
        // The client may have asked for a branch.
        headers.set("Cache-Control", "no-cache");
        if is_commit(&resource.version) {
            headers.set(COMMIT, &resource.version);
        }
    }

    fn refusal(&self, problem: Problem) -> Reply {
        let (error, is_explained) = (problem.message.clone(), !problem.headers.is_empty());
        let problem = problem.field("error", error.clone());
        match problem.status {
            _ if is_explained => problem,
            // Libraries probe for optional files, and take only this code as "go on without it".
            404 if problem.code == "OFFLINE_MISS" => {
                problem.header("X-Error-Code", "EntryNotFound").header("X-Error-Message", error)
            }
            _ => problem.header("X-Error-Message", error),
        }
        .into()
    }

    /// A whole snapshot: the descriptions, each page of the tree, and every file.
    fn paths_for(&self, package: &str, version: Option<&str>, view: &dyn View) -> Result<Vec<String>> {
        let segments: Vec<_> = package.split('/').collect();
        let (kind, name) = split_kind(segments.strip_prefix(&["models"]).unwrap_or(&segments));
        let Some((repo, [])) = Repo::split(kind, name, &[]) else {
            return Err(Problem::bad_request(format_args!("{package:?} is not the name of a model or dataset")));
        };
        let revision = version.unwrap_or("main");
        let commit = repo.commit(revision, view)?;
        let mut parts = vec![repo.api(&["revision", revision], ""), repo.api(&["revision", &commit], "")];
        parts.extend(version.is_none().then(|| repo.api(&[], "")));
        let mut query = "recursive=true".to_owned();
        for _ in 0..MAX_TREE_PAGES {
            let page = repo.api(&["tree", &commit], &query);
            let document = view.read(&page)?;
            let tree = read_tree(&document)?;
            let files = tree.iter().filter(|item| item["type"] == "file").filter_map(|file| file["path"].as_str());
            parts.push(page);
            parts.extend(files.filter(|path| path.split('/').all(is_segment)).map(|path| repo.file(&commit, path)));
            match document.headers.next_page() {
                Some(next) => query = next.into(),
                None => return Ok(parts.iter().map(|part| part.from[0].to_string()).collect()),
            }
        }
        Err(Problem::bad_request(format_args!("{package} has too many files to fetch as a whole")))
    }

    fn setup(&self, endpoint: &Endpoint) -> Setup {
        Setup {
            env: Some(format!("export HF_ENDPOINT={}", endpoint.url)),
            verify: Some("hf download openai-community/gpt2 config.json".into()),
            note: endpoint
                .is_plain_http()
                .then(|| "Over plain HTTP, an HF_TOKEN crosses the network unencrypted.".into()),
            ..Setup::default()
        }
    }
}

struct Repo<'a> {
    kind: &'a str,
    /// One segment or two.
    name: String,
}

impl<'a> Repo<'a> {
    /// Takes the name off the front. It has two segments, unless the second is one of `keywords` and the third is not.
    fn split<'b>(kind: &'a str, segments: &'b [&'b str], keywords: &[&str]) -> Option<(Self, &'b [&'b str])> {
        let is_keyword = |at: usize| segments.get(at).is_some_and(|segment| keywords.contains(segment));
        let (name, rest) =
            segments.split_at_checked(if segments.len() < 2 || (is_keyword(1) && !is_keyword(2)) { 1 } else { 2 })?;
        let is_word = |text: &&str| is_segment(text) && is_made_of(text, "-_.");
        name.iter().all(is_word).then(|| (Self { kind, name: name.join("/") }, rest))
    }

    /// As file URLs have it: a model stands at the top.
    fn path(&self) -> String {
        if self.kind == "models" { self.name.clone() } else { format!("{}/{}", self.kind, self.name) }
    }

    fn file(&self, revision: &str, path: &str) -> Resource {
        let revision = revision.replace("%2F", "/");
        let class = if is_commit(&revision) { Class::Immutable } else { Class::Replaceable };
        let (repo, key) = (self.path(), revision.replace('/', "%2F"));
        let file = Resource::new(class, format!("{repo}/resolve/{key}/{path}"));
        let file = file.at(format!("{repo}/resolve/{}/{}", encode_segment(&revision), encode_path(path)));
        file.of(HuggingFace.normalize(&repo), revision).probed()
    }

    fn api(&self, tail: &[&str], query: &str) -> Resource {
        // Releases of the client spell the same question in several ways.
        let pairs =
            query.split('&').map(|pair| pair.strip_suffix("=True").map_or(pair.into(), |name| format!("{name}=true")));
        let mut pairs: Vec<String> =
            pairs.filter(|pair| !pair.is_empty() && !pair.to_lowercase().ends_with("=false")).collect();
        pairs.arrange();
        let address = |spell: fn(&str) -> String| {
            let tail: String = tail.iter().map(|part| format!("/{}", spell(&part.replace("%2F", "/")))).collect();
            Target::with_query(format!("api/{}/{}{tail}", self.kind, self.name), &pairs.join("&")).to_string()
        };
        let index = Resource::index(address(|part| part.replace('/', "%2F"))).at(address(encode_segment));
        let index = index.of(HuggingFace.normalize(&self.path()), "").text("application/json");
        if tail.first() == Some(&"tree") { index.rendered("tree") } else { index }
    }

    fn commit(&self, revision: &str, sources: &dyn Sources) -> Result<String> {
        let mut commit = None;
        JsonStream::document(sources.read(&self.api(&["revision", revision], ""))?.reader(), |stream, name| {
            if name != "sha" {
                return stream.skip();
            }
            commit = from_text::<String>(stream.value()?).ok().filter(|sha| is_commit(sha));
            Ok(())
        })?;
        commit.ok_or(Problem::malformed("the description names no commit"))
    }
}

fn split_kind<'a>(segments: &'a [&'a str]) -> (&'a str, &'a [&'a str]) {
    match segments {
        [kind @ ("datasets" | "spaces"), rest @ ..] => (kind, rest),
        _ => ("models", segments),
    }
}

/// The repository, revision and path of a file's URL.
fn split_file<'a>(segments: &'a [&'a str]) -> Option<(Repo<'a>, &'a str, String)> {
    let (kind, rest) = split_kind(segments);
    match Repo::split(kind, rest, &["resolve"])? {
        (repo, ["resolve", revision, path @ ..]) if !path.is_empty() => Some((repo, revision, path.join("/"))),
        _ => None,
    }
}

/// Some of a repository's routes lead to its content, so each is judged as that repository.
fn forward(ask: &Ask) -> Route {
    let path: Vec<_> = ask.path.segments().into_iter().map(encode_segment).collect();
    let (target, key) = (Target::with_query(path.join("/"), ask.query), ask.path.joined());
    let segments: Vec<_> = key.split('/').collect();
    let repo = match &segments[..] {
        [_, kind, rest @ ..] if KINDS.contains(kind) => Repo::split(kind, rest, &["parquet", "paths-info"]),
        _ => None,
    };
    let Some((repo, _)) = repo else { return Route::Forward(target) };
    Route::ForwardLocated(Resource::index(&key).at(target.to_string()).of(HuggingFace.normalize(&repo.path()), ""))
}

fn is_commit(revision: &str) -> bool {
    revision.len() == 40 && revision.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// One page, of a thousand entries at most.
fn read_tree(document: &Document) -> Result<Vec<Value>> {
    from_text(&document.small_text()?).map_err(|_| Problem::malformed("not a list of files"))
}

#[cfg(test)]
mod tests {
    use super::super::testing::Shelf;
    use super::*;

    const SHA: &str = "0123456789abcdef0123456789abcdef01234567";

    fn shelf() -> Shelf {
        let tree = r#"[{"type":"directory","path":"d"},{"type":"file","path":"d/a b","xetHash":"1","lfs":{"size":1}}]"#;
        Shelf::new(&HuggingFace)
            .holding("api/models/Acme/tea/revision/main", "", format!(r#"{{"siblings":[{{"sha":1}}],"sha":"{SHA}"}}"#))
            .holding(&format!("api/models/Acme/tea/tree/{SHA}?recursive=true"), "", tree)
    }

    #[test]
    fn paths_name_resources() {
        for (path, meaning) in [
            ("/Acme/tea/resolve/main/d/x?download=true", Some("Immutable Acme/tea/resolve/SHA/d/x acme/tea SHA")),
            ("/gpt2/resolve/SHA/x", Some("Immutable gpt2/resolve/SHA/x gpt2 SHA")),
            ("/a/resolve/resolve/SHA/x", Some("Immutable a/resolve/resolve/SHA/x a/resolve SHA")),
            ("/spaces/a/b/resolve/pr%2F1/x", Some("Replaceable spaces/a/b/resolve/pr%2F1/x spaces/a/b pr/1")),
            ("/api/models/gpt2/revision/v1", Some("Index api/models/gpt2/revision/v1 gpt2")),
            (
                "/api/datasets/a/b/tree/v1?recursive=True&expand=False",
                Some("Index api/datasets/a/b/tree/v1?recursive=true datasets/a/b"),
            ),
            ("/a/b/resolve/main", None),
            ("/a/b/blob/main/x", None),
        ] {
            let filled = |text: &str| text.replace("SHA", SHA);
            assert_eq!(shelf().meaning(&filled(path)), meaning.map(filled), "{path}");
        }
        assert!(matches!(shelf().route("/api/whoami-v2", ""), Some(Route::Forward(_))));
        assert!(shelf().route("/api/models/a/b/xet-read-token/main", "").is_none());
    }

    #[test]
    fn a_tree_loses_only_its_xet_hashes() {
        let target = format!("/api/models/Acme/tea/tree/{SHA}?recursive=true");
        assert_eq!(
            shelf().render_json(&target, "")[1].to_string(),
            r#"{"type":"file","path":"d/a b","lfs":{"size":1}}"#
        );
        shelf().fuzz(&target, "");
    }

    #[test]
    fn a_snapshot_is_every_file_at_one_commit() {
        let paths = HuggingFace.paths_for("Acme/tea", None, &shelf()).unwrap();
        assert_eq!((paths.len(), &paths[4]), (5, &format!("Acme/tea/resolve/{SHA}/d/a%20b")));
    }
}
