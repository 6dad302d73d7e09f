//! Cargo's sparse index.
//!
//! - An index file has one JSON line a version. Lines are relayed as they are, so no field is ever lost.
//! - A hidden version is marked as yanked. Resolution then avoids it, while a lockfile that pins it still reaches the
//!   download and is told why it is refused. Dropping the line gives only "failed to select a version".
//! - The upstream's own `config.json` says where its files are.

use super::json::Object;
use super::*;
use crate::clock::parse_time;
use crate::digest::Algorithm;
use crate::http::encode_segment;
use crate::json::json;
use crate::text::is_made_of;

pub struct Cargo;

const UPSTREAM_CONFIG: &str = "config.json";

impl Adapter for Cargo {
    fn about(&self) -> &'static About {
        &About {
            name: "cargo",
            title: "Cargo",
            prefix: "crates",
            purpose: "Rust crates for cargo",
            order: Order::Semver,
            token_prefix: "",
            osv: Some("crates"),
            purl: "cargo",
            ..About::USUAL
        }
    }

    fn normalize(&self, name: &str) -> String {
        name.to_ascii_lowercase().replace('_', "-")
    }

    fn describe(&self, ask: &Ask) -> Option<Route> {
        Some(match ask.path.segments()[..] {
            ["config.json"] => {
                let mut config = json!({ "dl": format!("{}/api/v1/crates", ask.base) });
                // Without this, cargo sends its token for this file and for no other.
                if ask.needs_token {
                    config["auth-required"] = true.into();
                }
                Route::Local(Reply::json(200, &config))
            }
            ["api", "v1", "crates", name, version, "download"] if is_segment(version) => {
                let file = Resource::immutable(download_key(name, version)).of(self.normalize(name), version);
                file.listed_in(self.index_of(ask.place, name)?).typed("application/gzip").into()
            }
            [.., name] => {
                let index = self
                    .index_of(ask.place, name)
                    .filter(|index| index.key.eq_ignore_ascii_case(&ask.path.joined()))?;
                index.rendered("lines").into()
            }
            [] => return None,
        })
    }

    fn locate(&self, mut resource: Resource, sources: &dyn Sources) -> Result<Resource> {
        let ["api", "v1", "crates", name, version, "download"] = resource.key.split('/').collect::<Vec<_>>()[..] else {
            return Ok(resource);
        };
        let config = sources.read(&Resource::index(UPSTREAM_CONFIG).text("application/json"));
        let config = config.map_err(Problem::unavailable)?;
        let mut template = download_template(&config)?;
        if !template.contains('{') {
            template = format!("{}/{{crate}}/{{version}}/download", template.trim_end_matches('/'));
        }
        let link = template
            .replace("{crate}", name)
            .replace("{version}", &encode_segment(version))
            .replace("{prefix}", &directory(name))
            .replace("{lowerprefix}", &directory(name).to_ascii_lowercase())
            .replace("{sha256-checksum}", &resource.checksum.as_ref().map(Checksum::hex).unwrap_or_default());
        resource.from = config.target(&link).into_iter().collect();
        Ok(resource)
    }

    fn scan(&self, resource: &Resource, document: &Document, found: &mut dyn FnMut(Release)) -> Result<()> {
        if resource.key == UPSTREAM_CONFIG {
            return download_template(document).map(drop);
        }
        if resource.class != Class::Index {
            return Ok(());
        }
        // One odd line must not cost the others, but a file that ends in one was cut or is no index.
        let mut ends_well = true;
        document.each_line(|line| {
            if !line.trim_ascii().is_empty() {
                let parsed = parse_line(resource, line);
                ends_well = parsed.is_some();
                parsed.into_iter().for_each(|(_, release)| found(release));
            }
            Ok(())
        })?;
        ends_well.then_some(()).ok_or(Problem::malformed("not a crate's index file"))
    }

    fn render(
        &self,
        resource: &Resource,
        document: &Document,
        view: &dyn View,
        out: &mut dyn Write,
    ) -> Result<Headers> {
        document.each_line(|line| {
            match view.restricts().then(|| parse_line(resource, line)).flatten() {
                Some((mut fields, release)) if !view.offers(&release) => {
                    fields.set("yanked", true);
                    fields.write(out)?;
                }
                _ => out.write_all(line)?,
            }
            Ok(out.write_all(b"\n")?)
        })?;
        Ok(Headers::default().with("Content-Type", "text/plain; charset=utf-8"))
    }

    fn refusal(&self, problem: Problem) -> Reply {
        plain_refusal(problem)
    }

    fn index_of(&self, _: &Place, name: &str) -> Option<Resource> {
        let lower = is_name(name).then(|| name.to_ascii_lowercase())?;
        Some(Resource::index(format!("{}/{lower}", directory(&lower))).of(self.normalize(name), "").text("*/*"))
    }

    fn setup(&self, endpoint: &Endpoint) -> Setup {
        // With multiplexing on, cargo asks to upgrade each plain connection, and so cannot keep any.
        let one_at_a_time = endpoint.if_plain_http("\n[http]\nmultiplexing = false\n");
        Setup {
            config: Some(format!(
                "[source.crates-io]\nreplace-with = \"depsilo\"\n\n[source.depsilo]\nregistry = \"sparse+{}/\"\n{one_at_a_time}",
                endpoint.url
            )),
            config_path: Some("~/.cargo/config.toml"),
            verify: Some("cargo fetch".into()),
            ..Setup::default()
        }
    }
}

fn is_name(name: &str) -> bool {
    !name.is_empty() && is_made_of(name, "-_")
}

fn directory(name: &str) -> String {
    match name.len() {
        length @ (1 | 2) => length.to_string(),
        3 => format!("3/{}", &name[..1]),
        _ => format!("{}/{}", &name[..2], &name[2..4]),
    }
}

fn download_key(name: &str, version: &str) -> String {
    format!("api/v1/crates/{name}/{version}/download")
}

fn download_template(config: &Document) -> Result<String> {
    Object::parse(&config.small_text()?)
        .and_then(|config| config.text("dl"))
        .ok_or(Problem::malformed("no `dl` address"))
}

fn parse_line<'a>(index: &Resource, line: &'a [u8]) -> Option<(Object<'a>, Release)> {
    let fields = Object::parse(std::str::from_utf8(line).ok()?)?;
    let (name, version) =
        (fields.text("name").filter(|name| is_name(name))?, fields.text("vers").filter(|text| is_segment(text))?);
    let release = Release {
        checksum: fields.get("cksum").and_then(|hex| Checksum::from_hex(Algorithm::Sha256, hex)),
        published: fields.get("pubtime").and_then(parse_time),
        yanked: fields.get("yanked").unwrap_or(false),
        ..Release::new(download_key(&name, &version), &index.package, version)
    };
    Some((fields, release))
}

#[cfg(test)]
mod tests {
    use super::super::testing::Shelf;
    use super::*;
    use crate::upstream::Target;

    const LINES: &str = concat!(
        r#"{"name":"Tea_Pot","vers":"1.0.0","yanked":false,"rust_version":"1.60","v":2,"features2":{"a":["b?/c"]}}"#,
        "\nan odd line\n",
        r#"{"name":"Tea_Pot","vers":"2.0.0+x","yanked":false,"pubtime":"2025-11-12T19:30:12Z"}"#,
        "\n"
    );

    fn shelf() -> Shelf {
        Shelf::new(&Cargo).holding("te/a_/tea_pot", "text/plain", LINES)
    }

    #[test]
    fn paths_name_resources() {
        for (path, meaning) in [
            ("/1/a", Some("Index 1/a a")),
            ("/3/s/syn", Some("Index 3/s/syn syn")),
            ("/Te/a_/Tea_Pot", Some("Index te/a_/tea_pot tea-pot")),
            (
                "/api/v1/crates/Tea_Pot/2.0.0%2Bx/download",
                Some("Immutable api/v1/crates/Tea_Pot/2.0.0+x/download tea-pot 2.0.0+x"),
            ),
            ("/zz/zz/serde", None),
            ("/2/é", None),
        ] {
            assert_eq!(shelf().meaning(path).as_deref(), meaning, "{path}");
        }
    }

    #[test]
    fn lines_are_relayed_whole_and_hidden_ones_are_yanked() {
        assert_eq!(shelf().render("/te/a_/tea_pot", "").unwrap(), LINES.as_bytes());
        let hidden = shelf().hiding("2.0.0+x").render("/te/a_/tea_pot", "").unwrap();
        assert_eq!(hidden, LINES.replace(r#"false,"pubtime""#, r#"true,"pubtime""#).as_bytes());
        assert_eq!(shelf().releases("/te/a_/tea_pot").unwrap()[1].published, parse_time("2025-11-12T19:30:12Z"));
        shelf().hiding("1.0.0").fuzz("/te/a_/tea_pot", "");
    }

    #[test]
    fn downloads_follow_the_upstreams_template() {
        for (template, target) in [
            ("https://upstream.example/root/dl", Target::Path("dl/Tea_Pot/2.0.0%2Bx/download".into())),
            (
                "https://files.example/{prefix}/{lowerprefix}/{crate}",
                Target::parse("https://files.example/Te/a_/te/a_/Tea_Pot"),
            ),
        ] {
            let shelf = shelf().holding(UPSTREAM_CONFIG, "application/json", json!({ "dl": template }).to_string());
            let file = shelf.resource("/api/v1/crates/Tea_Pot/2.0.0+x/download", "").unwrap();
            assert_eq!(Cargo.locate(file, &shelf).unwrap().from, [target]);
        }
    }
}
