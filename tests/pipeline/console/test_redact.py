import pytest

from kmeans_spark.pipeline.console.redact import redact, remember


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("s3a://KEY:se/cr+et@bucket/a.csv", "s3a://***@bucket/a.csv"),
        ("no file ftp://ann:p@ss@host/a here", "no file ftp://***@host/a here"),
        ("https://t0ken@host/a", "https://***@host/a"),
        ("wasbs://box@acct/a.csv?sv=1&sig=abc", "wasbs://box@acct/a.csv?***"),
        ("jdbc:x;user=ann;password=hunter2;db=1", "jdbc:x;user=ann;password=***;db=1"),
        ("fs.s3a.secret.key=abc", "fs.s3a.secret.key=***"),
        ("hdfs://node:8020/user/ann@corp/a?.csv", "hdfs://node:8020/user/ann@corp/a?.csv"),
    ],
)
def test_credentials_are_masked_and_the_rest_of_a_path_is_kept(text, expected):
    assert redact(text) == expected


def test_a_secret_setting_is_masked_wherever_it_is_quoted():
    remember([("spark.hadoop.fs.azure.account.key.x", "Zm9vYmFy"), ("spark.app.name", "nightly")])
    assert redact("nightly: bad value Zm9vYmFy") == "nightly: bad value ***"
