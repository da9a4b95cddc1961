BEGIN TRANSACTION;
CREATE TABLE docs (
	id INTEGER NOT NULL, 
	team INTEGER, 
	body TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "docs" VALUES(1,1,'revised');
INSERT INTO "docs" VALUES(2,2,'edited');
INSERT INTO "docs" VALUES(3,3,'draft');
INSERT INTO "docs" VALUES(4,4,'draft');
INSERT INTO "docs" VALUES(5,5,'draft');
INSERT INTO "docs" VALUES(6,6,'draft');
CREATE TABLE ifcurrent_audit (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	at DOUBLE NOT NULL, 
	actor TEXT NOT NULL, 
	action TEXT NOT NULL, 
	item TEXT NOT NULL, 
	task TEXT NOT NULL, 
	outcome TEXT NOT NULL, 
	scopes TEXT NOT NULL
);
CREATE TABLE ifcurrent_breakers (
	channel TEXT NOT NULL, 
	failures INTEGER NOT NULL, 
	code TEXT NOT NULL, 
	opened_at DOUBLE, 
	probe_at DOUBLE NOT NULL, 
	PRIMARY KEY (channel)
);
CREATE TABLE ifcurrent_changes (
	scope TEXT NOT NULL, 
	"key" TEXT, 
	count BIGINT NOT NULL
);
INSERT INTO "ifcurrent_changes" VALUES('team','1',2);
INSERT INTO "ifcurrent_changes" VALUES('team','2',2);
INSERT INTO "ifcurrent_changes" VALUES('team','3',1);
INSERT INTO "ifcurrent_changes" VALUES('team','4',1);
INSERT INTO "ifcurrent_changes" VALUES('team','5',1);
INSERT INTO "ifcurrent_changes" VALUES('team','6',1);
CREATE TABLE ifcurrent_decisions (
	id TEXT NOT NULL, 
	task TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	"key" TEXT, 
	job_id BIGINT, 
	outcome TEXT NOT NULL, 
	code TEXT, 
	detail TEXT NOT NULL, 
	pinned_at DOUBLE NOT NULL, 
	decided_at DOUBLE NOT NULL, 
	keep_until DOUBLE NOT NULL, gate_seconds DOUBLE, observed BOOLEAN, 
	PRIMARY KEY (id)
);
INSERT INTO "ifcurrent_decisions" VALUES('01a2c06f4e1bc436a47c04fea6037c7a','Revise','7fd0700dad8e1a59b88289234f0dde20','key 1',NULL,'APPLIED',NULL,'{"versions":[["docs","f7e198962465662c","f7e198962465662c",1],["generation","30d11eeebedc2eeb","30d11eeebedc2eeb",1]],"scopes":["team:1"]}',1.79852484969134593004e+09,1.79852484969955205918e+09,4.95212484969955158212e+09,NULL,NULL);
INSERT INTO "ifcurrent_decisions" VALUES('01a2c06f4e1c1d21ccaf6320f522ec6c','Revise','237691d8bcd5173fd0d13a5320468176','key 2',NULL,'STALE_REJECTED','PREMISES_CHANGED','{"changes":[["docs","changed",2],["generation","changed",null]],"versions":[["docs","ba670e9fd5579308","a38abea850660106",1],["generation","30d11eeebedc2eeb","2613b6383110af31",1]],"scopes":["team:2"],"refused_by":"premises"}',1.79852484969265890126e+09,1.79852484970769810673e+09,4.95212484970769882194e+09,NULL,NULL);
CREATE TABLE ifcurrent_items (
	id TEXT NOT NULL, 
	scope TEXT NOT NULL, 
	lane TEXT NOT NULL, 
	task TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	subject TEXT, 
	scopes TEXT, 
	settled_by TEXT, 
	PRIMARY KEY (id, scope)
)
 WITHOUT ROWID

;
CREATE TABLE ifcurrent_job_events (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	job_id BIGINT NOT NULL, 
	at DOUBLE NOT NULL, 
	kind TEXT NOT NULL, 
	actor TEXT, 
	code TEXT, 
	error TEXT
, observed BOOLEAN);
INSERT INTO "ifcurrent_job_events" VALUES(1,1,1.79852484971512985223e+09,'approved','first',NULL,NULL,NULL);
CREATE TABLE ifcurrent_jobs (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	kind TEXT NOT NULL, 
	task TEXT NOT NULL, 
	arguments TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	scopes TEXT NOT NULL, 
	token TEXT NOT NULL, 
	"key" TEXT, 
	merge_key TEXT, 
	state TEXT NOT NULL, 
	outcome TEXT, 
	code TEXT, 
	error TEXT, 
	approvals INTEGER NOT NULL, 
	ticket TEXT, 
	ticket_key TEXT, 
	result TEXT, 
	progress TEXT, 
	decision_id TEXT, 
	recomputed_as BIGINT, 
	parked_on TEXT, 
	fence INTEGER NOT NULL, 
	worker TEXT, 
	attempts INTEGER NOT NULL, 
	attempts_allowed INTEGER NOT NULL, 
	rounds INTEGER NOT NULL, 
	enqueued_at DOUBLE NOT NULL, 
	due_at DOUBLE NOT NULL, 
	deadline DOUBLE, 
	started_at DOUBLE, 
	lease_until DOUBLE, 
	finished_at DOUBLE
, observed TEXT);
INSERT INTO "ifcurrent_jobs" VALUES(1,'proposal','Revise','{"doc_id":4}','282d9a04d84295d5a1025a2a05f8ec97','["team:4"]','50a863e1ab301d34f2e3015b0988dc40',NULL,NULL,'held',NULL,NULL,NULL,2,'ifc1.l9kgMDFhMmMwNmY0ZTFlMzdmMWRkZjdmODVlZTMwZGY3NzGmUmV2aXNl2SAyODJkOWEwNGQ4NDI5NWQ1YTEwMjVhMmEwNWY4ZWM5N6VrZXkgNMtB2szT7GxvXstB8nK22xsb2IKkZG9jc5TEIFkSJQ-S2MLRAW1WlFKJX5_xlFhoy9lI-ZLO5JGPAgDTAZHEAQSRzrxb3jeqZ2VuZXJhdGlvbpTEIDDRHu6-3C7rHptrIbA6-b439O0_IpqwojZ_8cNvBbn1AcDA01v0gQ','key 4','{"body":"revised","dated":"2026-12-26"}',NULL,NULL,NULL,NULL,0,NULL,0,5,0,1.79852484971198844912e+09,1.79852484971198844912e+09,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "ifcurrent_jobs" VALUES(2,'job','Revise','{"doc_id":5}','8fb059a934e57eecaa34c08beb042f4d','["team:5"]','8e78fb5c6e6c148457dad6f8dc628569','merge','merge','waiting',NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,0,5,0,1.79852484972466874126e+09,1.79852484972466874126e+09,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "ifcurrent_jobs" VALUES(3,'message','Tell','{"whom":{"$tagged":["tuple",[1,["date","2026-12-26"]]]}}','b351c84123557d38d474c266d8daa289','[]','00dc0766ce4d133d2a0a9bdd6f5ff2af',NULL,NULL,'waiting',NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,0,5,0,1.7985248497286856175e+09,1.7985248497286856175e+09,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE ifcurrent_schema (
	version INTEGER NOT NULL, 
	readable_from INTEGER NOT NULL, 
	PRIMARY KEY (version)
);
INSERT INTO "ifcurrent_schema" VALUES(3,1);
CREATE TABLE ifcurrent_tallies (
	scope TEXT NOT NULL, 
	hour INTEGER NOT NULL, 
	task TEXT NOT NULL, 
	name TEXT NOT NULL, 
	label TEXT NOT NULL, 
	scopes_digest TEXT NOT NULL, 
	scopes TEXT NOT NULL, 
	amount DOUBLE NOT NULL, 
	PRIMARY KEY (scope, hour, task, name, label, scopes_digest)
)
 WITHOUT ROWID

;
CREATE TABLE ifcurrent_ticks (
	name TEXT NOT NULL, 
	leader TEXT, 
	lease_until DOUBLE NOT NULL, 
	due_at DOUBLE NOT NULL, 
	succeeded_at DOUBLE, 
	failed_at DOUBLE, 
	error TEXT, 
	detail TEXT, 
	PRIMARY KEY (name)
);
CREATE TABLE tickets (
	name TEXT, 
	ticket TEXT
);
INSERT INTO "tickets" VALUES('1','ifc1.l9kgMDFhMmMwNmY0ZTFiYzQzNmE0N2MwNGZlYTYwMzdjN2GmUmV2aXNl2SA3ZmQwNzAwZGFkOGUxYTU5Yjg4Mjg5MjM0ZjBkZGUyMKVrZXkgMctB2szT7Gw_BMtB8nK22xsPwYKkZG9jc5TEIPfhmJYkZWYsLHxnp1qjbMC0nPz5pLYC3QFpCMQJYYk4AZHEAQGRzqaD__SqZ2VuZXJhdGlvbpTEIDDRHu6-3C7rHptrIbA6-b439O0_IpqwojZ_8cNvBbn1AcDAPor2Wg');
INSERT INTO "tickets" VALUES('2','ifc1.l9kgMDFhMmMwNmY0ZTFjMWQyMWNjYWY2MzIwZjUyMmVjNmOmUmV2aXNl2SAyMzc2OTFkOGJjZDUxNzNmZDBkMTNhNTMyMDQ2ODE3NqVrZXkgMstB2szT7GxUiMtB8nK22xsVIoKkZG9jc5TEILpnDp_VV5MIp_E4qP40LlW659k439_YY98oOb1Nm6-XAZHEAQKRzhnk4oqqZ2VuZXJhdGlvbpTEIDDRHu6-3C7rHptrIbA6-b439O0_IpqwojZ_8cNvBbn1AcDAkopIwQ');
INSERT INTO "tickets" VALUES('3','ifc1.l9kgMDFhMmMwNmY0ZTFkYzNhMTJlOWJlNGJlNTY3MTFmY2KmUmV2aXNl2SA5NmI1ZTk2M2E5M2I1NjRmYmY2MWU2Mjc2OTZiNTI1Y6VrZXkgM8tB2szT7GxjUMtB8nK22xsY1IKkZG9jc5TEICi4TxfciJB_33ULpJBOD6chuI5xwS3jHbGt5LWZouqUAZHEAQORznM56aCqZ2VuZXJhdGlvbpTEIDDRHu6-3C7rHptrIbA6-b439O0_IpqwojZ_8cNvBbn1AcDAxGHzhA');
CREATE INDEX ifcurrent_decisions_expiry ON ifcurrent_decisions (keep_until);
CREATE INDEX ifcurrent_decisions_newest ON ifcurrent_decisions (decided_at);
CREATE UNIQUE INDEX ifcurrent_decisions_key ON ifcurrent_decisions ("key") WHERE key IS NOT NULL AND outcome = 'APPLIED';
CREATE INDEX ifcurrent_decisions_job ON ifcurrent_decisions (job_id) WHERE job_id IS NOT NULL;
CREATE INDEX ifcurrent_decisions_keyed ON ifcurrent_decisions ("key", decided_at) WHERE key IS NOT NULL;
CREATE INDEX ifcurrent_changes_key ON ifcurrent_changes (scope, "key");
CREATE INDEX ifcurrent_jobs_parked ON ifcurrent_jobs (parked_on, due_at) WHERE parked_on IS NOT NULL;
CREATE INDEX ifcurrent_jobs_active ON ifcurrent_jobs (state, due_at) WHERE state = 'running' OR state = 'held' OR state = 'parked' OR state = 'suspect';
CREATE INDEX ifcurrent_jobs_outcome ON ifcurrent_jobs (outcome, finished_at) WHERE outcome IS NOT NULL;
CREATE INDEX ifcurrent_jobs_deadline ON ifcurrent_jobs (deadline) WHERE deadline IS NOT NULL AND state != 'done';
CREATE UNIQUE INDEX ifcurrent_jobs_merge ON ifcurrent_jobs (task, merge_key) WHERE merge_key IS NOT NULL;
CREATE INDEX ifcurrent_jobs_due ON ifcurrent_jobs (task, due_at, id) WHERE state = 'waiting';
CREATE INDEX ifcurrent_job_events_job ON ifcurrent_job_events (job_id);
CREATE INDEX ifcurrent_decisions_unobserved ON ifcurrent_decisions (pinned_at) WHERE observed IS NULL;
CREATE INDEX ifcurrent_jobs_unobserved ON ifcurrent_jobs (enqueued_at) WHERE coalesce(observed, '') != coalesce(CASE WHEN state = 'parked' THEN state ELSE outcome || ' ' || CAST(fence AS TEXT) END, '');
CREATE INDEX ifcurrent_job_events_unobserved ON ifcurrent_job_events (at) WHERE observed IS NULL;
CREATE INDEX ifcurrent_items_subject ON ifcurrent_items (subject, lane, at) WHERE subject IS NOT NULL;
CREATE INDEX ifcurrent_items_lane ON ifcurrent_items (scope, lane, at, id, task);
CREATE INDEX ifcurrent_tallies_hour ON ifcurrent_tallies (hour) WHERE hour > 0;
CREATE INDEX ifcurrent_audit_item ON ifcurrent_audit (item);
CREATE TRIGGER "ifcurrent_team_4d91505d_insert" AFTER INSERT ON "docs" BEGIN
  INSERT INTO ifcurrent_changes SELECT 'team', CAST(NEW."team" AS TEXT), 0 WHERE CAST(NEW."team" AS TEXT) IS NOT NULL
    AND NOT EXISTS (SELECT 1 FROM ifcurrent_changes WHERE scope = 'team' AND "key" = CAST(NEW."team" AS TEXT));
  UPDATE ifcurrent_changes SET count = count + 1
    WHERE scope = 'team' AND "key" IN (CAST(NEW."team" AS TEXT));
END;
CREATE TRIGGER "ifcurrent_team_4d91505d_update" AFTER UPDATE ON "docs" BEGIN
  INSERT INTO ifcurrent_changes SELECT 'team', CAST(OLD."team" AS TEXT), 0 WHERE CAST(OLD."team" AS TEXT) IS NOT NULL
    AND NOT EXISTS (SELECT 1 FROM ifcurrent_changes WHERE scope = 'team' AND "key" = CAST(OLD."team" AS TEXT));
  INSERT INTO ifcurrent_changes SELECT 'team', CAST(NEW."team" AS TEXT), 0 WHERE CAST(NEW."team" AS TEXT) IS NOT NULL
    AND NOT EXISTS (SELECT 1 FROM ifcurrent_changes WHERE scope = 'team' AND "key" = CAST(NEW."team" AS TEXT));
  UPDATE ifcurrent_changes SET count = count + 1
    WHERE scope = 'team' AND "key" IN (CAST(OLD."team" AS TEXT), CAST(NEW."team" AS TEXT));
END;
CREATE TRIGGER "ifcurrent_team_4d91505d_delete" AFTER DELETE ON "docs" BEGIN
  INSERT INTO ifcurrent_changes SELECT 'team', CAST(OLD."team" AS TEXT), 0 WHERE CAST(OLD."team" AS TEXT) IS NOT NULL
    AND NOT EXISTS (SELECT 1 FROM ifcurrent_changes WHERE scope = 'team' AND "key" = CAST(OLD."team" AS TEXT));
  UPDATE ifcurrent_changes SET count = count + 1
    WHERE scope = 'team' AND "key" IN (CAST(OLD."team" AS TEXT));
END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('ifcurrent_jobs',3);
INSERT INTO "sqlite_sequence" VALUES('ifcurrent_job_events',1);
COMMIT;
