-- What Basketry has none of, but tools ask about.

CREATE TABLE pg_auth_members (roleid UINTEGER, member UINTEGER, grantor UINTEGER, admin_option BOOL);
CREATE TABLE pg_conversion (oid UINTEGER, conname TEXT, conforencoding INT, contoencoding INT);
CREATE TABLE pg_default_acl (
    oid UINTEGER, defaclrole UINTEGER, defaclnamespace UINTEGER, defaclobjtype TEXT, defaclacl TEXT[]);
CREATE TABLE pg_depend (
    classid UINTEGER, objid UINTEGER, objsubid INT, refclassid UINTEGER, refobjid UINTEGER,
    refobjsubid INT, deptype TEXT);
CREATE TABLE pg_event_trigger (
    oid UINTEGER, evtname TEXT, evtevent TEXT, evtowner UINTEGER, evtfoid UINTEGER, evtenabled TEXT,
    evttags TEXT[]);
CREATE TABLE pg_extension (
    oid UINTEGER, extname TEXT, extowner UINTEGER, extnamespace UINTEGER, extrelocatable BOOL,
    extversion TEXT, extconfig UINTEGER[], extcondition TEXT[]);
CREATE TABLE pg_foreign_server (oid UINTEGER, srvname TEXT, srvowner UINTEGER, srvfdw UINTEGER);
CREATE TABLE pg_foreign_table (ftrelid UINTEGER, ftserver UINTEGER, ftoptions TEXT[]);
CREATE TABLE pg_inherits (
    inhrelid UINTEGER, inhparent UINTEGER, inhseqno INT, inhdetachpending BOOL);
CREATE TABLE pg_language (oid UINTEGER, lanname TEXT, lanowner UINTEGER, lanispl BOOL);
CREATE TABLE pg_opclass (
    oid UINTEGER, opcmethod UINTEGER, opcname TEXT, opcnamespace UINTEGER, opcintype UINTEGER,
    opcdefault BOOL);
CREATE TABLE pg_partitioned_table (
    partrelid UINTEGER, partstrat TEXT, partnatts SMALLINT, partdefid UINTEGER,
    partattrs USMALLINT[]);
CREATE TABLE pg_policies (
    schemaname TEXT, tablename TEXT, policyname TEXT, permissive TEXT, roles TEXT[], cmd TEXT,
    qual TEXT, with_check TEXT);
CREATE TABLE pg_policy (
    oid UINTEGER, polname TEXT, polrelid UINTEGER, polcmd TEXT, polpermissive BOOL,
    polroles UINTEGER[], polqual TEXT, polwithcheck TEXT);
CREATE TABLE pg_publication (
    oid UINTEGER, pubname TEXT, pubowner UINTEGER, puballtables BOOL, pubinsert BOOL, pubupdate BOOL,
    pubdelete BOOL, pubtruncate BOOL, pubviaroot BOOL);
CREATE TABLE pg_publication_namespace (oid UINTEGER, pnpubid UINTEGER, pnnspid UINTEGER);
CREATE TABLE pg_publication_rel (
    oid UINTEGER, prpubid UINTEGER, prrelid UINTEGER, prqual TEXT, prattrs SMALLINT[]);
CREATE TABLE pg_range (
    rngtypid UINTEGER, rngsubtype UINTEGER, rngmultitypid UINTEGER, rngcollation UINTEGER);
CREATE TABLE pg_rewrite (
    oid UINTEGER, rulename TEXT, ev_class UINTEGER, ev_type TEXT, ev_enabled TEXT, is_instead BOOL);
CREATE TABLE pg_shdescription (objoid UINTEGER, classoid UINTEGER, description TEXT);
CREATE TABLE pg_statistic_ext (
    oid UINTEGER, stxrelid UINTEGER, stxname TEXT, stxnamespace UINTEGER, stxstattarget INT,
    stxkeys USMALLINT[], stxkind TEXT[]);
CREATE TABLE pg_stats (
    schemaname TEXT, tablename TEXT, attname TEXT, null_frac FLOAT, avg_width INT, n_distinct FLOAT);
CREATE TABLE pg_trigger (
    oid UINTEGER, tgrelid UINTEGER, tgparentid UINTEGER, tgname TEXT, tgfoid UINTEGER,
    tgtype SMALLINT, tgenabled TEXT, tgisinternal BOOL, tgconstrrelid UINTEGER,
    tgconstraint UINTEGER, tgdeferrable BOOL, tginitdeferred BOOL, tgnargs SMALLINT, tgargs BLOB);
CREATE TABLE info.routines (
    specific_catalog TEXT, specific_schema TEXT, specific_name TEXT, routine_catalog TEXT,
    routine_schema TEXT, routine_name TEXT, routine_type TEXT, data_type TEXT);
