//! `[supply_chain]`, checked against the table of ecosystems and made ready to match.

use super::age::AgeRule;
use super::names::{Pattern, fold};
use super::osv::Source;
use crate::config::SupplyChain;
use crate::ecosystems::{self, Ecosystem};
use crate::problem::{Context, Problem, Result};
use crate::sorting::Arrange;
use crate::version::Range;

/// Where a resolver can be steered to an older version. `default` and the freeze date apply only there.
const STEERABLE: &[&str] = &["pypi", "npm", "cargo", "go", "maven", "rubygems", "composer", "nuget", "conda", "helm"];
/// It has dates but lists one version, so a young release fails to install. Only its own key gives it an age.
const ON_REQUEST: &str = "cran";
const DEFAULT: &str = "default";

#[derive(Default)]
pub struct Settings {
    pub given: SupplyChain,
    exemptions: Vec<Exemption>,
    reservations: Vec<Reservation>,
}

/// One entry of the allow list.
struct Exemption {
    ecosystem: &'static str,
    pattern: Pattern,
    range: Range,
}

#[derive(Debug)]
pub struct Reservation {
    ecosystem: &'static str,
    pattern: Pattern,
    pub upstream: String,
}

impl Settings {
    pub fn new(mut given: SupplyChain) -> Result<Self> {
        let known_name = |name: &str| Ok::<_, Problem>(ecosystems::named(name)?.about().name.to_string());
        for (name, span) in std::mem::take(&mut given.min_release_age) {
            let name =
                if name == DEFAULT { name } else { known_name(&name).context("`supply_chain.min_release_age`")? };
            if span.0 > 0 && name != DEFAULT && name != ON_REQUEST && !STEERABLE.contains(&name.as_str()) {
                let rule =
                    format_args!("cannot be enforced; only {} and {ON_REQUEST} can have an age", STEERABLE.join(", "));
                return Err(Problem::bad_request(rule)).context(format_args!("`supply_chain.min_release_age.{name}`"));
            }
            given.min_release_age.insert(name, span);
        }
        for (name, folder) in std::mem::take(&mut given.blocklist.folders) {
            given.blocklist.folders.insert(known_name(&name).context("`supply_chain.blocklist.folders`")?, folder);
        }
        Source::new(&given.blocklist, false)?;
        let exemption = |text: &String| Exemption::parse(text).context(format_args!("`supply_chain.allow`, {text:?}"));
        let exemptions = given.allow.iter().map(exemption).collect::<Result<_>>()?;
        let mut reservations = Vec::new();
        for reserved in &given.reserved {
            let ecosystem = ecosystems::named(&reserved.ecosystem).context("`supply_chain.reserved`")?;
            for name in &reserved.names {
                let pattern = Pattern::parse(name).map_err(Problem::bad_request).context("`supply_chain.reserved`")?;
                let (pattern, upstream) = (pattern.folded(ecosystem), reserved.upstream.clone());
                reservations.push(Reservation { ecosystem: ecosystem.about().name, pattern, upstream });
            }
        }
        reservations.arrange_by_key(|reservation| std::cmp::Reverse(reservation.pattern.specificity()));
        Ok(Self { given, exemptions, reservations })
    }

    /// `None` when a release of any age will do.
    pub fn age_rule(&self, ecosystem: &str) -> Option<AgeRule> {
        let (given, is_steerable) = (&self.given, STEERABLE.contains(&ecosystem));
        let span = given.min_release_age.get(ecosystem).or(given.min_release_age.get(DEFAULT).filter(|_| is_steerable));
        let minimum = span.filter(|_| given.min_release_age_enabled).map_or(0, |span| span.0);
        let freeze = given.freeze_date.filter(|_| is_steerable).map(|moment| moment.0);
        let (mode, undated, fail_closed) = (given.mode, given.undated, given.fail_closed);
        (minimum > 0 || freeze.is_some()).then_some(AgeRule { minimum, freeze, mode, undated, fail_closed })
    }

    /// The versions of a package that the allow list covers. `name` is folded.
    pub(super) fn exemptions(&self, ecosystem: &str, name: &str) -> Vec<Range> {
        let own = self.exemptions.iter().filter(|entry| entry.ecosystem == ecosystem && entry.pattern.matches(name));
        own.map(|entry| entry.range.clone()).collect()
    }

    /// The one upstream that a package may come from, if there is one.
    pub fn reserved_for(&self, ecosystem: Ecosystem, package: &str) -> Option<&str> {
        let reservations = self.reservations_in(ecosystem.about().name);
        let name = (!reservations.is_empty() && !package.is_empty()).then(|| fold(ecosystem, package))?;
        reservations.into_iter().find(|reserved| reserved.pattern.matches(&name)).map(|reserved| &*reserved.upstream)
    }

    /// Whether a package may come from the upstream of this name.
    pub fn admits(&self, ecosystem: Ecosystem, package: &str, upstream: &str) -> bool {
        self.reserved_for(ecosystem, package).is_none_or(|private| private == upstream)
    }

    pub fn reservations_in(&self, ecosystem: &str) -> Vec<&Reservation> {
        self.reservations.iter().filter(|reservation| reservation.ecosystem == ecosystem).collect()
    }
}

impl Exemption {
    /// `npm:kettle`, `npm:@corp/*` or `pypi:kettle>=2.0`.
    fn parse(text: &str) -> Result<Self> {
        let (ecosystem, rest) = text.split_once(':').ok_or(Problem::bad_request("must start with `ECOSYSTEM:`"))?;
        let (ecosystem, rest) = (ecosystems::named(ecosystem)?, rest.trim());
        let (name, range) = rest.split_at(rest.find(['=', '<', '>', '!', ' ']).unwrap_or(rest.len()));
        // `kettle@1.0.0`, as npm writes it.
        let pinned = name.rsplit_once('@').filter(|(name, _)| !name.is_empty() && range.is_empty());
        let (name, range) = pinned.unwrap_or((name, range));
        Ok(Self {
            ecosystem: ecosystem.about().name,
            pattern: Pattern::parse(name).map_err(Problem::bad_request)?.folded(ecosystem),
            range: Range::parse(range, ecosystem.about().order).map_err(Problem::bad_request)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_allow_list_takes_names_prefixes_and_ranges() {
        for (entry, name, version, is_exempt) in [
            ("npm:kettle", "kettle", "2.0.0", true),
            ("npm:kettle", "kettles", "2.0.0", false),
            ("NPM: @Corp/*", "@corp/kettle", "2.0.0", true),
            ("npm:@corp/kettle@2.0.0", "@corp/kettle", "2.0.0", true),
            ("npm:@corp/kettle@2.0.0", "@corp/kettle", "2.0.1", false),
            ("pypi:Tea_Pot==2.0", "tea-pot", "2.0.0", true),
            ("pypi:tea-pot >=2, <3", "tea-pot", "3.0", false),
        ] {
            let exemption = Exemption::parse(entry).unwrap();
            assert_eq!(exemption.pattern.matches(name) && exemption.range.contains(version), is_exempt, "{entry}");
        }
    }

    #[test]
    fn any_entry_is_read_or_refused_as_bad_input() {
        crate::fuzz::text_mutations(
            &["npm:@corp/kettle@2.0.0", "pypi:tea* >=2, <3"],
            500,
            |text| match Exemption::parse(text) {
                Ok(exemption) => assert!(ecosystems::names().contains(&exemption.ecosystem)),
                Err(problem) => assert_eq!(problem.status, 400),
            },
        );
    }
}
