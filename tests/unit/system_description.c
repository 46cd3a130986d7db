#include "unit.h"

/* NOLINTBEGIN(bugprone-suspicious-include): the command is not in the suite's archive */
#include "tools/job/parse.c"
#include "tools/job/sections.c"
#include "tools/run/system.c"
#include "tools/values.c"
/* NOLINTEND(bugprone-suspicious-include) */

TEST(mount_options_lose_their_secrets_and_nothing_else)
{
    char options[] = "rw,vers=4.2,username=ann,password=a=b,secret=c,credentials=/d,rsize=1048576";
    json_t *shown = public_options(options);
    assert_string_equal(text_of(shown), "rw,vers=4.2,username=(hidden),password=(hidden),"
                                        "secret=(hidden),credentials=(hidden),rsize=1048576");
    json_decref(shown);
}

TEST(a_mount_source_loses_its_account_and_query)
{
    char shown[PATH_MAX];
    public_source(shown, "https://ann:p@ss@files.example/data?signature=1");
    assert_string_equal(shown, "files.example/data");
    public_source(shown, "server:/export");
    assert_string_equal(shown, "server:/export");
}

TEST(a_mount_holds_only_whole_folder_names)
{
    assert_true(is_within("/mnt/test/a", "/mnt/test"));
    assert_true(is_within("/mnt", "/"));
    assert_false(is_within("/mnt/test2", "/mnt/test"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mount_options_lose_their_secrets_and_nothing_else),
        cmocka_unit_test(a_mount_source_loses_its_account_and_query),
        cmocka_unit_test(a_mount_holds_only_whole_folder_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
