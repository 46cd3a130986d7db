/* What the S3 transport decides without sending a request. */
#include "unit.h"

#include "core/transport/s3/client.h"
#include "numbers.h"
#include "transport.h"

#include <stdlib.h>
#include <string.h>

static void expect_address(char *endpoint, const char *path, const char *expected)
{
    struct s3_account account = {.endpoint = endpoint, .region = "eu-west-1"};
    char *address = s3_address(&account, path, false, "");
    assert_string_equal(address, expected);
    free(address);
}

TEST(addresses_suit_the_endpoint_and_escape_keys)
{
    expect_address(NULL, "s3://b/k", "https://b.s3.eu-west-1.amazonaws.com/k");
    expect_address(NULL, "s3://b.c/k", "https://s3.eu-west-1.amazonaws.com/b.c/k");
    expect_address("http://store", "s3://b/a b//../\xc3\xbc+~?#",
                   "http://store/b/a%20b//../%C3%BC%2B~%3F%23");
}

TEST(a_query_is_canonical_and_bounded)
{
    char query[S3_QUERY_BYTES] = "", huge[S3_QUERY_BYTES / 2] = "";
    assert_true(s3_query_add(query, "prefix", "a/b =") && s3_query_add(query, "uploads", ""));
    memset(huge, '/', sizeof huge - 1);
    assert_false(s3_query_add(query, "token", huge));
    assert_string_equal(query, "prefix=a%2Fb%20%3D&uploads=");
}

TEST(replies_may_start_with_blanks_but_must_be_whole)
{
    const char xml[] = "\n  <?xml version=\"1.0\"?><Error><Code>a&amp;b</Code></Error>";
    char text[4];
    assert_true(s3_xml_find(xml, strlen(xml), "Code", text, sizeof text));
    assert_string_equal(text, "a&b");
    assert_false(s3_xml_find(xml, strlen(xml), "Code", text, 3));
    assert_false(s3_xml_find(xml, strlen(xml) - 1, "Code", text, sizeof text));
    assert_false(s3_xml_find("", 0, "Code", text, sizeof text));
}

static struct op carry_out(struct transport *transport, struct op op)
{
    static uint8_t buffer[100];
    struct op_queue finished = {0};
    op.path = op.path ?: "s3://bucket/key";
    op.buffer = buffer;
    transport->submit(transport, &op);
    assert_int_equal(transport->collect(transport, 0, &finished), 0);
    assert_ptr_equal(finished.first, &op);
    return op;
}

TEST(what_an_object_cannot_do_is_refused_by_name)
{
    static const struct {
        struct op op;
        const char *reason;
    } cases[] = {
        {{.kind = OP_WRITE, .offset = 0, .length = 1}, "front to back"},
        {{.kind = OP_WRITE, .offset = 101, .length = 1}, "front to back"},
        {{.kind = OP_READ, .length = 1}, "read while it is written"},
        {{.kind = OP_TRUNCATE, .length = 99}, "resized"},
        {{.kind = OP_RENAME, .target = "s3://bucket/other"}, "renamed"},
        {{.kind = OP_UNLINK, .path = "file"}, "both files and objects"},
    };
    clearenv();
    setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:0", true);
    setenv("AWS_ACCESS_KEY_ID", "id", true);
    setenv("AWS_SECRET_ACCESS_KEY", "secret", true);
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        struct fault fault = {0};
        struct transport_config config = {.depth = 1, .doorbell = -1};
        struct transport *s3 = transport_create(TRANSPORT_S3, &config, &fault);
        assert_non_null(s3);
        struct op op = cases[index].op;
        op.file = (int)carry_out(s3, (struct op){OP_OPEN, .flags = OPEN_WRITE | OPEN_NEW}).result;
        assert_int_equal(
            carry_out(s3, (struct op){OP_WRITE, .file = op.file, .length = 100}).result, 100);
        op = carry_out(s3, op);
        assert_true(op.result < 0);
        assert_non_null(strstr(op.reason, cases[index].reason));
        carry_out(s3, (struct op){OP_CLOSE, .file = op.file, .flags = CLOSE_ABANDON});
        s3->destroy(s3);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_suit_the_endpoint_and_escape_keys),
        cmocka_unit_test(a_query_is_canonical_and_bounded),
        cmocka_unit_test(replies_may_start_with_blanks_but_must_be_whole),
        cmocka_unit_test(what_an_object_cannot_do_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
