use super::*;

const KEPT: &str = "
    2023-11-09-autumn-walks 20231109-autumn-walks autumn-walks-20231109 2023-11-09 20231109 202311
    09-11-2023-minutes 11.09.2023 2023-11-09-10-ways-to-prune 2023-11-09-1000-readers 231109_letter
    2023-11-09-2023-11-16 2023-11-09T14:30:00Z 20231109-3-ideas letter20231109 winter2025-offers
    season-2023-2024 2023-24 top-100-2023 q3-2024-results fy2024q3 BlackFriday2024 SUMMER2025SALE
    v2.14.1 1.95.0 5.15.120 10.0.19045 120.0.6099.109 v1.2.3.4 release-3.12.10-notes react@18.2.0
    ubuntu-24.04.1-desktop-amd64.iso python3.12 iphone-15-pro-max-256gb core-i7-13700k-review
    iso-27001 rfc9110 CVE-2021-44228 top-10000-words win-1000000-points boeing-737-800 covid-19
    b2b-vs-b2c k8s-i18n-a11y mp3-to-mp4 h264-h265 x86_64 sha256sum wallpaper-1920x1080 1920x1080
    logo@2x.png getElementById XMLHttpRequest HowToTrainYourDragonAndOtherLongTitles html5-css3-es6
    Geschwindigkeitsbegrenzung szczebrzeszyn strengths nginx-postgresql-mysql 404 42 2024年5月1日
    как-варить-борщ std::vec letter_20231109_0900 BEST-SALE-EVER
    utm_2024_05_01_newsletter 2023-11-09-10000-steps 2023-11-09-747-400-retires bach-1685-1750
    1861-1865 kyrgyzstan-uzbekistan-tajikistan yuzyilin-en-buyuk-kesfi
    szechenyi-gyogyfurdo-nyitvatartas kak-vybrat-zimnyuyu-kurtku-dlya-muzhchiny";

const MASKED: &str = "
    5500-0000-0000-0004 5500%200000%200000%200004 5500+0000+0000+0004 5500000000000004
    3782-822463-10005 card-5500.0000.0000.0004-paid ５５００００００００００ ٠٥٠١٢٣٤٥٦٧
    078-05-1120 ssn_078_05_1120 046-454-286 QQ123456C QQ-12-34-56-C 20010412-2384 010412-2384
    85.07.30-033.28 756.9217.0769.85 111.444.777-35 12.345.678-5 12.345.678 20110412Z X1234567L
    S1234567D 131052-308T RSSMRA85T10A562S rssmra85t10a562s AAAPZ1234C HEGG560427MVZRRL04
    2345-6789-0124 780123%2F3540 A123456(3) 1-85-05-78-006-084-36 C01X00T47 12-04-1985-2384
    2023-11-09-078-05-1120-form 2023-11-09-731904-paid 1861-2865
    12.34.56.782 333.12.34567 order-confirmation-48213 QZVK-TBXM-RJWP bo(at)mail.example
    +44-20-7946-0958 (202)%20555-0143 202.555.0143 202-555-2019 06.39.98.12.34 555-0143
    GB33BUKB20201555555555 NL02-ABNA-0123-4567-89 de75%205121%200800%201245%201261%2099
    bo@mail.example bo%40mail.example bo%2540mail.example bo@163.com @bo bo＠mail.example
    192.0.2.7 from-192.0.2.7 192-0-2-7 2001:db8::7 [2001:db8::7]:443 00:1A:2B:3C:4D:5E
    1b4e28ba-2fa1-11d2-883f-b9a761bde3fb order-1B4E28BA-2FA1-11D2-883F-B9A761BDE3FB 48213 731904
    eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJibyJ9.c2ln Ym9AbWFpbC5leGFtcGxl c3f1a9e2 deadbeefcafebabe
    reset-pQ4x-Vb7_KzRm-2tWy_8nHd 7KQ2-M9XD-4TPA ab12-cd34-ef56 bz4k1q-0a3f9c7e5d1b2a4c6e8f
    01ARZ3NDEKTSV4RRFFQ69G5FAV xKqPzLmWvTbNrYcH kqzjxwvbnmtrplgd %70%51%34%78%56%62%37%4B%7A%52";

#[test]
fn dates_versions_and_words_with_numbers_are_kept() {
    let masked = Vec::from_iter(KEPT.split_whitespace().filter(|text| mask_value(text) != *text));
    assert_eq!(masked, [""; 0]);
}

#[test]
fn personal_numbers_addresses_and_tokens_are_masked() {
    let passes = |text: &&str| mask_value(text) != OTHER || mask_path(text) != "*";
    assert_eq!(Vec::from_iter(MASKED.split_whitespace().filter(passes)), [""; 0]);
}

#[test]
fn a_path_loses_only_the_segments_that_could_identify() {
    for (path, masked) in [
        ("/2023/11/09/walks/", "/2023/11/09/walks/"),
        ("/2023/11/09/7719304", "/2023/11/09/*"),
        ("/pay/5500/0000/0000/0004/done", "/pay/*/*/*/*/done"),
        ("/caf%C3%A9;jsessionid=1/menu%3Bid=2", "/café/menu"),
        ("/a%0Ab/c", "/*/c"),
    ] {
        assert_eq!(mask_path(path), masked);
    }
}

#[test]
fn only_plain_words_are_kept_where_a_link_has_its_secret() {
    for (path, masked) in [
        ("/accounts/reset/MTIzNA/set-password/", "/accounts/reset/*/set-password/"),
        ("/password-reset/mqzhtrelwopasdinvuke", "/password-reset/*"),
        ("/Verify_Email/token/a7be2k", "/Verify_Email/token/*"),
        ("/invite/ABCD-EFGH", "/invite/*"),
        ("/otp/4821", "/otp/*"),
        ("/password/reset/done/step-2", "/password/reset/done/step-2"),
        ("/verify/2fa/two-factor.html", "/verify/2fa/two-factor.html"),
        ("/how-to-reset-a-router/ABCD", "/how-to-reset-a-router/ABCD"),
    ] {
        assert_eq!(mask_path(path), masked);
    }
    let mut random = fastrand::Rng::with_seed(1);
    let alphabet = b"abcdefghijklmnopqrstuvwxyz0123456789";
    for (letters, length) in [(26, 20), (36, 12)] {
        let mut draw = |_| char::from(alphabet[random.usize(..letters)]);
        let tokens = (0..10_000).map(|_| String::from_iter((0..length).map(&mut draw)));
        let missed = tokens.filter(|it| mask_path(&format!("/reset/{it}")) != "/reset/*").count();
        assert!(missed <= 200, "{missed} of {length} from {letters}");
    }
}

#[test]
fn a_referrer_is_its_site_alone() {
    for (url, host) in [
        ("https://bo:pw@WWW.News.example.:8/a?b", Some("news.example")),
        ("https://xn--80ak6aa92e.example/", Some("xn--80ak6aa92e.example")),
        ("android-app://com.google.android.gm/", Some("com.google.android.gm")),
        ("https://c3f1a9e2d4b6.tunnel.example/", Some(OTHER)),
        ("http://[2001:db8::7]:80/", Some(OTHER)),
        ("http://10.0.0.7/", Some(OTHER)),
        ("file:///home/bo", None),
        ("-", None),
    ] {
        assert_eq!(referrer_host(url).as_deref(), host, "{url}");
    }
}

#[test]
fn nearly_all_random_tokens_are_masked() {
    let mut random = fastrand::Rng::with_seed(1);
    let base64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    for (alphabet, length, most) in [
        ("0123456789abcdef", 16, 0),
        (base64, 22, 10),
        (base64, 43, 0),
        (&base64[26..62], 24, 50),
        (&base64[..52], 20, 50),
    ] {
        let mut draw = |_| char::from(alphabet.as_bytes()[random.usize(..alphabet.len())]);
        let tokens = (0..10_000).map(|_| String::from_iter((0..length).map(&mut draw)));
        let missed = tokens.filter(|token| !could_identify(token)).count();
        assert!(missed <= most, "{missed} of {length} from {alphabet}");
    }
}
