//! Tables of each order and of ranges, and the laws that every order obeys.

use std::cmp::Ordering;

use super::{Order, Range};
use crate::fuzz;

/// Ascending versions. `=` joins equal ones, and `?` marks a prerelease.
const LADDERS: &[(Order, &str)] = &[
    (
        Order::Semver,
        "0.9.0 ?1.0.0-2 ?1.0.0-10 ?1.0.0-RC ?1.0.0-alpha ?1.0.0-alpha.1 ?1.0.0-alpha.beta ?1.0.0-beta=1.0.0beta \
         ?1.0.0-beta.2 ?1.0.0-beta.11 1.0.0=v1.0.0=1.0.0+build-5 1.2.0=1.02.0 1.10.0 20240101000000000000000.0.0",
    ),
    (
        Order::Go,
        "?v0.0.0-20190101000000-abcdef123456 ?v0.0.0-20200101000000-123456abcdef v0.1.0=0.1.0 \
         ?v0.1.1-0.20210101000000-abcdef123456 ?v0.1.1-rc.1 v0.1.1 v2.0.0+incompatible=v2.0.0",
    ),
    (
        Order::Pep440,
        "?1.0.dev1 ?1.0a0=1.0a=1.0.alpha ?1.0a1.dev2 ?1.0a1=1.0-A-1 ?1.0a1.post1 ?1.0b2 ?1.0rc1=1.0c1=1.0preview1 \
         1=1.0=1.0.0=v1.0=0!1.0 1.0+abc 1.0+abc.5=1.0+ABC-5 1.0+5 ?1.0.post1.dev1 1.0.post1=1.0-1=1.0rev1 1.10 1!0.1",
    ),
    (
        Order::Maven,
        "?1-alpha-1=1a1=1.0.alpha1 ?1-beta-2 ?1-M3 ?1-rc1=1-CR1=1.0.0.RC1 ?1-SNAPSHOT 1=1.0.0=1-ga=1.0.Final=1.RELEASE \
         1-sp 1-android 1-jre 1-1 1-2 1.0.1 1.9 1.10",
    ),
    (Order::RubyGems, "0.9 ?1.0.a=1.a ?1.0.a9 ?1.0.a10 ?1.0.b1=1.0.b.1 ?1.0-x=1.0.pre.x ?1.0.rc1 1=1.0.0 1.0.0.1 1.10"),
    (
        Order::Composer,
        "?1.0-dev ?1.0-alpha1=1.0.0a1 ?1.0-beta ?1.0-beta2-dev ?1.0-beta.2 ?1.0-RC1 1.0=v1.0.0.0=1.0-stable=1.0+b1 \
         1.0-p1=1.0-patch1 1.0.0.1 1.10 ?1.x-dev=1.x.x-dev 2",
    ),
    (Order::NuGet, "?1.0-alpha=1.0.0-ALPHA ?1.0-rc.2 ?1.0-rc.10 1=1.0.0.0=1.00=1.0+sha 1.0.0.1 1.0.1 1.10"),
    (
        Order::Conda,
        "0.4=0.4.0 ?0.4.1.rc=0.4.1.RC 0.4.1+local 0.4.1 0.4.1+1 ?0.5a1 0.9.6 ?1.1dev1 1.1_ ?1.1a1 ?1.1.0dev1=1.1.dev1 \
         ?1.1.0rc1 1.1=1_1=1-1 1.1.post1 1.1post1 2024a 2024b 1!0.4",
    ),
    (
        Order::Debian,
        "?1.0~~ ?1.0~rc1 1.0=0:1.0-0=1.00 1.0-1~bpo1 1.0-1 1.0-1+b1 1.0a 1.0+dfsg 1.0-1-1 1.0.0 1.10 1:0.1",
    ),
    (Order::Rpm, "?1.0~rc1 1.0=0:1_0=1.00 1.0-1.el9 1.0-2 1.0-10 1.0^git1 1.0a=1.0.a 1.0.0 1.10 1:0.1"),
    (
        Order::Alpine,
        "?1.0_alpha ?1.0_alpha2 ?1.0_pre1 ?1.0_rc1 1.0 1.0-r0 1.0-r10 1.0~ab12 1.0_git2024 1.0_p1 1.0a 1.0.0 1.02 1.1 1.10",
    ),
    (Order::Cran, "0.9-9 1.0=1.0.0=1-0 1.0-2=1.0.2 1.0-10 1.10"),
];

#[test]
fn versions_sort_as_their_ecosystem_sorts_them() {
    for (order, ladder) in LADDERS {
        let mut ranked = Vec::new();
        for (rank, rung) in ladder.split_whitespace().enumerate() {
            for version in rung.trim_start_matches('?').split('=') {
                assert_eq!(order.is_prerelease(version), rung.starts_with('?'), "{order:?} {version}");
                ranked.push((rank, version));
            }
        }
        for (left_rank, left) in &ranked {
            for (right_rank, right) in &ranked {
                assert_eq!(order.compare(left, right), Some(left_rank.cmp(right_rank)), "{order:?} {left} {right}");
            }
        }
    }
}

#[test]
fn other_text_is_not_a_version() {
    let too_long = "1.".repeat(200) + "1";
    for (order, texts) in [
        (Order::Semver, "1 1.2 1.2.3.4 1.2.x latest 1.2.3- 1.2.3+ 1.2.3-a..b +1.2.3"),
        (Order::Go, "master v1.2"),
        (Order::Pep440, "1.0. 1.0x 1.0+ 1.0.* 1.0a1b1 latest 1!"),
        (Order::Maven, "[1.0,2.0) ../1"),
        (Order::RubyGems, "a1 1a 1..0 1.0_1"),
        (Order::Composer, "dev-main 1.0-foo 1.2.3.4.5"),
        (Order::NuGet, "1.2.3.4.5 1.* v1"),
        (Order::Conda, "1..0 1+2+3 1!2!3 1-2_3 1.*"),
        (Order::Debian, "a1 1.0- x:1 1_0"),
        (Order::Rpm, "1.0- 1-2-3 1/2"),
        (Order::Alpine, "1.0ab 1.0_foo 1.0-1 1."),
        (Order::Cran, "1.0a 1..0"),
    ] {
        for text in texts.split(' ').chain(["", "1 0", "１", &too_long]) {
            assert!(!order.is_valid(text), "{order:?} {text}");
            assert_eq!(order.compare(text, text), None);
        }
    }
}

#[test]
fn opaque_labels_are_equal_or_unrelated() {
    assert_eq!(Order::Opaque.compare("latest", "latest"), Some(Ordering::Equal));
    assert_eq!(Order::Opaque.compare("1", "2"), None);
}

#[test]
fn the_newest_version_is_stable_if_any_is() {
    assert_eq!(Order::Semver.newest(["1.9.0", "2.0.0-rc.1", "junk", "1.10.0", "1.2.0"]), Some("1.10.0"));
    assert_eq!(Order::Pep440.newest(["2.0b1", "2.0rc1", "2.0a9"]), Some("2.0rc1"));
    assert_eq!(Order::Semver.newest(["junk"]), None);
    assert!(Order::Composer.is_prerelease("dev-main"));
}

#[test]
fn a_range_contains_what_it_says() {
    for (order, text, specificity, inside, outside) in [
        (Order::Semver, " * ", 0, "1.0.0 junk", ""),
        (Order::Semver, "1.2.3", 2, "1.2.3 1.2.3+b", "1.2.4 1.2.3-rc.1 junk"),
        (Order::Semver, ">=1.2.0, <2.0.0", 1, "1.2.0 1.5.0-rc.1 2.0.0-rc.1", "1.1.9 2.0.0 junk"),
        (Order::Semver, "> 1.2 <= 2 != 1.5.0", 1, "1.3.0 2.9.9", "1.2.9 1.5.0 3.0.0-rc.1"),
        (Order::Semver, "1.2", 1, "1.2.0 1.2.9", "1.3.0"),
        (Order::Go, "<v0.17.0", 1, "v0.16.9 v0.0.0-20190101000000-abcdef123456", "v0.17.0"),
        (Order::Pep440, "==2.1", 2, "2.1.0 2.1+cpu", "2.1.post1"),
        (Order::Pep440, "2.1+cpu", 2, "2.1.0+cpu", "2.1 2.1+cu118"),
        (Order::Rpm, "<=1.0", 1, "1.0-9.el9", "1.1-1"),
        (Order::Composer, "dev-main", 2, "dev-main", "dev-next 1.0"),
        (Order::Opaque, "!=latest", 1, "3.19", "latest"),
    ] {
        let range = Range::parse(text, order).unwrap();
        assert_eq!(range.specificity(), specificity, "{text}");
        inside.split_whitespace().for_each(|version| assert!(range.contains(version), "{version} in {text}"));
        outside.split_whitespace().for_each(|version| assert!(!range.contains(version), "{version} not in {text}"));
    }
}

#[test]
fn a_bad_range_names_its_fault() {
    for (order, text, cause) in [
        (Order::Semver, "^1.2.0", "\"^1.2.0\" is not a version"),
        (Order::Maven, "~1.2", "is not a version"),
        (Order::Maven, "<1 || >2", "\"||\" is not a version"),
        (Order::Pep440, "1.*", "is not a version"),
        (Order::Pep440, ">=", "needs a version"),
        (Order::Pep440, ",", "names no version"),
        (Order::Pep440, "1.0, 2.0", "must stand alone"),
        (Order::Pep440, &">1 ".repeat(17), "at most 16"),
        (Order::Opaque, "<3", "no order"),
    ] {
        let error = Range::parse(text, order).unwrap_err();
        assert!(error.contains(cause), "{text}: {error}");
    }
}

#[test]
fn every_order_is_consistent_on_mutated_versions() {
    for &(order, ladder) in LADDERS {
        let seeds: Vec<&str> = ladder.split([' ', '=', '?']).filter(|seed| !seed.is_empty()).collect();
        let (mut first, mut second) = (seeds[0].to_owned(), seeds[1].to_owned());
        fuzz::text_mutations(&seeds, 1000, |third| {
            let range = Range::parse(third, order);
            let Some(step) = order.compare(&second, third) else { return };
            assert_eq!(order.compare(third, third), Some(Ordering::Equal));
            assert_eq!(order.compare(third, &second), Some(step.reverse()), "{order:?} {second}");
            if order != Order::Maven && order.compare(&first, &second) == Some(step) {
                assert_eq!(order.compare(&first, third), Some(step), "{order:?} {first} {second}");
            }
            assert!(range.is_err() || range.is_ok_and(|range| range.contains(third)), "{order:?}");
            first = std::mem::replace(&mut second, third.to_owned());
        });
    }
}
