BEGIN TRANSACTION;
CREATE TABLE chloe_facts (
    scope TEXT NOT NULL,
    name TEXT  NOT NULL,
    person TEXT NOT NULL,
    expires DOUBLE PRECISION NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (scope, name)
);
INSERT INTO "chloe_facts" VALUES('channel:whatsapp:+447700900123','link','',1.0e+15,'{"conversation":"+447700900123","number":"+447700900123","user_id":"GB.9447700900123"}');
INSERT INTO "chloe_facts" VALUES('channel:whatsapp:GB.9447700900123','link','',1.0e+15,'{"conversation":"+447700900123","number":"+447700900123","user_id":"GB.9447700900123"}');
INSERT INTO "chloe_facts" VALUES('channel:email:first@example.com:002478c5729008ce40f8','thread','',1807776001.0,'{"subject":"Hello","references":["<0136eab8d01fd2e1984efd9d@example.com>"],"tagged":false}');
INSERT INTO "chloe_facts" VALUES('person:slack:U0ALICE','waiting:58189c30b327b9035b9961c44585057d','slack:U0ALICE',1800604801.0,'"dff6daa255128b43602ff854bf892ee7"');
INSERT INTO "chloe_facts" VALUES('run:dff6daa255128b43602ff854bf892ee7','model:0','slack:U0ALICE',1.0e+15,'{"completion":{"calls":[{"arguments":{"order_id":"A-1"},"error":null,"id":"call_1","name":"refund"}],"extra":null,"stop":"done","text":"","usage":{"cache_read":0,"cache_write":0,"input":1000,"output":100}},"cost":null}');
INSERT INTO "chloe_facts" VALUES('run:dff6daa255128b43602ff854bf892ee7','origin','slack:U0ALICE',1.0e+15,'{"event":{"addressed":false,"album":null,"arrived":null,"chat":"D0ALICE","chat_title":null,"context":{"platform":"Slack","chat_type":"direct message"},"details":{"channel_type":"im","channel_id":"D0ALICE","user_id":"U0ALICE","team_id":"T0CHLOE","sender_team_id":"T0CHLOE","ts":"1800000001.000000","thread_ts":null,"reaction":null},"files":[],"follows":false,"id":"EvA65F80FA754E","invocation":null,"key":"D0ALICE:1800000001.000000","kind":"message","member":true,"message_id":"1800000001.000000","model":null,"principal":null,"private":true,"raw":null,"remembered":true,"reply_to":null,"sender":{"aliases":[],"id":"U0ALICE","name":"U0ALICE"},"source":"slack","text":"A refund, please","thread":""},"invocation":null,"said":{"attachments":[],"call_id":null,"calls":[],"extra":null,"failed":false,"name":"U0ALICE","role":"user","text":"A refund, please"}}');
INSERT INTO "chloe_facts" VALUES('run:dff6daa255128b43602ff854bf892ee7','call:0:0:ask:(approval)','slack:U0ALICE',1.0e+15,'{"address":"slack:D0ALICE","approval":true,"arguments":{"order_id":"A-1"},"asked_at":"slack:C0REFUNDS","by":["slack:U0BOB"],"deadline":1800604801.0,"id":"d010a0734436ed79dc0e60ae","kind":"yes_no","labels":["Approve","Deny"],"moved_to":null,"pattern":"","policy":null,"prompt":"U0ALICE (slack:U0ALICE) asks to run `refund` with:\n```json\n{\n  \"order_id\": \"A-1\"\n}\n```","requester":"slack:U0ALICE","run_id":"dff6daa255128b43602ff854bf892ee7","tool":"refund"}');
INSERT INTO "chloe_facts" VALUES('run:dff6daa255128b43602ff854bf892ee7','call:0:0','slack:U0ALICE',1.0e+15,'{"failed":false,"files":[],"guarded":false,"phase":"waiting","question":{"address":"slack:D0ALICE","approval":true,"arguments":{"order_id":"A-1"},"asked_at":"slack:C0REFUNDS","by":["slack:U0BOB"],"deadline":1800604801.0,"id":"d010a0734436ed79dc0e60ae","kind":"yes_no","labels":["Approve","Deny"],"moved_to":null,"pattern":"","policy":null,"prompt":"U0ALICE (slack:U0ALICE) asks to run `refund` with:\n```json\n{\n  \"order_id\": \"A-1\"\n}\n```","requester":"slack:U0ALICE","run_id":"dff6daa255128b43602ff854bf892ee7","tool":"refund"},"result":""}');
INSERT INTO "chloe_facts" VALUES('run:dff6daa255128b43602ff854bf892ee7','call:0:0:reserved','slack:U0ALICE',1.0e+15,'"waiting:58189c30b327b9035b9961c44585057d"');
INSERT INTO "chloe_facts" VALUES('marks','a08ac46b4b37a930e34ff44ff4d3e6da','',1800007201.0,'1');
INSERT INTO "chloe_facts" VALUES('run:dff6daa255128b43602ff854bf892ee7','told','slack:U0ALICE',1.0e+15,'true');
INSERT INTO "chloe_facts" VALUES('channel:whatsapp:+447700900456','link','',1.0e+15,'{"conversation":"+447700900456","number":"+447700900456","user_id":"GB.9447700900456"}');
INSERT INTO "chloe_facts" VALUES('channel:whatsapp:GB.9447700900456','link','',1.0e+15,'{"conversation":"+447700900456","number":"+447700900456","user_id":"GB.9447700900456"}');
INSERT INTO "chloe_facts" VALUES('channel:email:second@example.com:d667d610f376817e24c9','thread','',1807776002.0,'{"subject":"Hello","references":["<bc2b88bbcca91c4b3a2ab955@example.com>"],"tagged":false}');
INSERT INTO "chloe_facts" VALUES('channel:whatsapp:+447700900789','link','',1.0e+15,'{"conversation":"+447700900789","number":"+447700900789","user_id":"GB.9447700900789"}');
INSERT INTO "chloe_facts" VALUES('channel:whatsapp:GB.9447700900789','link','',1.0e+15,'{"conversation":"+447700900789","number":"+447700900789","user_id":"GB.9447700900789"}');
INSERT INTO "chloe_facts" VALUES('channel:email:third@example.org:f7995ebfe92a27d0cb81','thread','',1807776002.0,'{"subject":"Hello","references":["<47dcc87e1e4367507fc6db42@example.com>"],"tagged":false}');
CREATE TABLE chloe_failures (
    id INTEGER PRIMARY KEY,
    lane TEXT NOT NULL,
    kind TEXT NOT NULL,
    run_id TEXT NOT NULL,
    person TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    expires DOUBLE PRECISION NOT NULL,
    reason TEXT NOT NULL,
    message TEXT NOT NULL,
    payload TEXT NOT NULL
);
CREATE TABLE chloe_history (
    id INTEGER PRIMARY KEY,
    address TEXT NOT NULL,
    person TEXT NOT NULL,
    private INTEGER NOT NULL,
    expires DOUBLE PRECISION NOT NULL,
    exchange TEXT NOT NULL
);
INSERT INTO "chloe_history" VALUES(1,'slack:D0ALICE','slack:U0ALICE',1,1802592000.0,'{"at":1800000000.0,"entries":[{"attachments":[],"call_id":null,"calls":[],"extra":null,"failed":false,"name":"U0ALICE","role":"user","text":"Hello"},{"attachments":[],"call_id":null,"calls":[],"extra":null,"failed":false,"name":null,"role":"assistant","text":"Reply after 1"}],"guarded":[],"principal":null,"run_id":"0a6490494c97d915a8469592b306e4bd"}');
INSERT INTO "chloe_history" VALUES(2,'telegram:5000000001','telegram:5000000001',1,1802592001.0,'{"at":1800000001.0,"entries":[{"attachments":[],"call_id":null,"calls":[],"extra":null,"failed":false,"name":"Ada","role":"user","text":"Hello"},{"attachments":[],"call_id":null,"calls":[],"extra":null,"failed":false,"name":null,"role":"assistant","text":"Reply after 1"}],"guarded":[],"principal":null,"run_id":"265da117908332afce2784baadd2b0a9"}');
INSERT INTO "chloe_history" VALUES(3,'whatsapp:+447700900123','whatsapp:+447700900123',1,1802592001.0,'{"at":1800000001.0,"entries":[{"attachments":[],"call_id":null,"calls":[],"extra":null,"failed":false,"name":"Ada","role":"user","text":"Hello"},{"attachments":[],"call_id":null,"calls":[],"extra":null,"failed":false,"name":null,"role":"assistant","text":"Reply after 1"}],"guarded":[],"principal":null,"run_id":"0be265dc94c2a0674093703869ae2c96"}');
INSERT INTO "chloe_history" VALUES(4,'crisp:session_00000000-0000-4000-8000-000000000001','crisp:session_00000000-0000-4000-8000-000000000001',1,1802592001.0,'{"at":1800000001.0,"entries":[{"attachments":[],"call_id":null,"calls":[],"extra":null,"failed":false,"name":"Ada","role":"user","text":"Hello"},{"attachments":[],"call_id":null,"calls":[],"extra":null,"failed":false,"name":null,"role":"assistant","text":"Reply after 1"}],"guarded":[],"principal":null,"run_id":"81da70cab3c4808986b1dce36b1b9b8d"}');
INSERT INTO "chloe_history" VALUES(5,'email:first@example.com:002478c5729008ce40f8','email:first@example.com',1,1802592001.0,'{"at":1800000001.0,"entries":[{"attachments":[],"call_id":null,"calls":[],"extra":null,"failed":false,"name":"first@example.com","role":"user","text":"Hello"},{"attachments":[],"call_id":null,"calls":[],"extra":null,"failed":false,"name":null,"role":"assistant","text":"Reply after 1"}],"guarded":[],"principal":null,"run_id":"d23e716ea9e721623cb7466e422951f0"}');
INSERT INTO "chloe_history" VALUES(6,'slack:D0ALICE','slack:U0ALICE',1,1802592001.0,'{"at":1800000001.0,"entries":[{"attachments":[],"call_id":null,"calls":[],"extra":null,"failed":false,"name":"U0ALICE","role":"user","text":"A refund, please"},{"attachments":[],"call_id":null,"calls":[{"arguments":{"order_id":"A-1"},"error":null,"id":"call_1","name":"refund"}],"extra":null,"failed":false,"name":null,"role":"assistant","text":""},{"attachments":[],"call_id":"call_1","calls":[],"extra":null,"failed":false,"name":null,"role":"tool","text":"Pending: this waits for a person''s answer, and has not been carried out."},{"attachments":[],"call_id":null,"calls":[],"extra":null,"failed":false,"name":null,"role":"assistant","text":"I have asked for a decision on this, and will tell you as soon as it comes."}],"guarded":[],"principal":null,"run_id":"dff6daa255128b43602ff854bf892ee7"}');
INSERT INTO "chloe_history" VALUES(7,'slack:D0BOB','slack:U0BOB',1,1802592001.0,'{"at":1800000001.0,"entries":[{"attachments":[],"call_id":null,"calls":[],"extra":null,"failed":false,"name":"U0BOB","role":"user","text":"Are you there?"},{"attachments":[],"call_id":null,"calls":[],"extra":null,"failed":false,"name":null,"role":"assistant","text":"Reply after 1"}],"guarded":[],"principal":null,"run_id":"e1d5613f66e5b54aba386cc0c085d063"}');
INSERT INTO "chloe_history" VALUES(8,'telegram:5000000002','telegram:5000000002',1,1802592002.0,'{"at":1800000002.0,"entries":[{"attachments":[],"call_id":null,"calls":[],"extra":null,"failed":false,"name":"Ben","role":"user","text":"Are you there?"},{"attachments":[],"call_id":null,"calls":[],"extra":null,"failed":false,"name":null,"role":"assistant","text":"Reply after 1"}],"guarded":[],"principal":null,"run_id":"9e7e172d35c9928dba1f0e71ba55d7dc"}');
INSERT INTO "chloe_history" VALUES(9,'whatsapp:+447700900456','whatsapp:+447700900456',1,1802592002.0,'{"at":1800000002.0,"entries":[{"attachments":[],"call_id":null,"calls":[],"extra":null,"failed":false,"name":"Ada","role":"user","text":"Are you there?"},{"attachments":[],"call_id":null,"calls":[],"extra":null,"failed":false,"name":null,"role":"assistant","text":"Reply after 1"}],"guarded":[],"principal":null,"run_id":"6dfdfcadb81f2a74634fe340341618b4"}');
INSERT INTO "chloe_history" VALUES(10,'crisp:session_00000000-0000-4000-8000-000000000002','crisp:session_00000000-0000-4000-8000-000000000002',1,1802592002.0,'{"at":1800000002.0,"entries":[{"attachments":[],"call_id":null,"calls":[],"extra":null,"failed":false,"name":"Ada","role":"user","text":"Are you there?"},{"attachments":[],"call_id":null,"calls":[],"extra":null,"failed":false,"name":null,"role":"assistant","text":"Reply after 1"}],"guarded":[],"principal":null,"run_id":"ac46cde1753018fc3ac6299084781f4b"}');
INSERT INTO "chloe_history" VALUES(11,'email:second@example.com:d667d610f376817e24c9','email:second@example.com',1,1802592002.0,'{"at":1800000002.0,"entries":[{"attachments":[],"call_id":null,"calls":[],"extra":null,"failed":false,"name":"second@example.com","role":"user","text":"Are you there?"},{"attachments":[],"call_id":null,"calls":[],"extra":null,"failed":false,"name":null,"role":"assistant","text":"Reply after 1"}],"guarded":[],"principal":null,"run_id":"f35468554d7bac2a7ebb8d25699ca2e0"}');
CREATE TABLE chloe_items (
    id INTEGER PRIMARY KEY,
    lane TEXT NOT NULL,
    kind TEXT NOT NULL,
    run_id TEXT NOT NULL,
    person TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    not_before DOUBLE PRECISION NOT NULL,
    restarts INTEGER NOT NULL DEFAULT 0,
    delays INTEGER NOT NULL DEFAULT 0,
    payload TEXT NOT NULL
);
INSERT INTO "chloe_items" VALUES(2,'send:slack:C0REFUNDS','piece','dff6daa255128b43602ff854bf892ee7','slack:U0ALICE',1800000001.0,1800000001.0,0,2,'{"exchange":null,"parcel":{"key":"2774997fa491fb3428ddeb3d7071c461","piece":{"content":{"text":"U0ALICE (slack:U0ALICE) asks to run `refund` with:\n\n```json\n{\n  \"order_id\": \"A-1\"\n}\n```","blocks":[{"type":"markdown","text":"U0ALICE (slack:U0ALICE) asks to run `refund` with:\n\n```json\n{\n  \"order_id\": \"A-1\"\n}\n```"},{"type":"actions","elements":[{"type":"button","action_id":"chloe:button:0","text":{"type":"plain_text","text":"Approve"},"value":"answer:d010a0734436ed79dc0e60ae:0","style":"primary"},{"type":"button","action_id":"chloe:button:1","text":{"type":"plain_text","text":"Deny"},"value":"answer:d010a0734436ed79dc0e60ae:1","style":"danger"}]}]}},"run_id":"dff6daa255128b43602ff854bf892ee7","target":"C0REFUNDS"},"question":"d010a0734436ed79dc0e60ae"}');
INSERT INTO "chloe_items" VALUES(3,'timer:slack:d010a0734436ed79dc0e60ae','expire','dff6daa255128b43602ff854bf892ee7','',1800000001.0,1800604801.0,0,0,'d010a0734436ed79dc0e60ae');
INSERT INTO "chloe_items" VALUES(4,'send:slack:D0ALICE','piece','dff6daa255128b43602ff854bf892ee7','slack:U0ALICE',1800000001.0,1800000001.0,0,2,'{"exchange":null,"parcel":{"key":"ef488d9d1cb77f348ffbb3c519c16272","piece":{"content":{"markdown_text":"I have asked for a decision on this, and will tell you as soon as it comes."}},"run_id":"dff6daa255128b43602ff854bf892ee7","target":"D0ALICE"},"question":null}');
INSERT INTO "chloe_items" VALUES(6,'send:slack:D0BOB','piece','e1d5613f66e5b54aba386cc0c085d063','slack:U0BOB',1800000001.0,1800000001.0,0,2,'{"exchange":null,"parcel":{"key":"8c674ad2bf1713fcef95ae40da09ae4c","piece":{"content":{"markdown_text":"Reply after 1"}},"run_id":"e1d5613f66e5b54aba386cc0c085d063","target":"D0BOB"},"question":null}');
INSERT INTO "chloe_items" VALUES(8,'send:telegram:5000000002','piece','9e7e172d35c9928dba1f0e71ba55d7dc','telegram:5000000002',1800000002.0,1800000002.0,0,1,'{"exchange":null,"parcel":{"key":"c3fcbe04e7f5e6f7d536311ac17942d6","piece":{"html":"Reply after 1"},"run_id":"9e7e172d35c9928dba1f0e71ba55d7dc","target":"5000000002"},"question":null}');
INSERT INTO "chloe_items" VALUES(10,'send:whatsapp:+447700900456','piece','6dfdfcadb81f2a74634fe340341618b4','whatsapp:+447700900456',1800000002.0,1800000002.0,0,1,'{"exchange":null,"parcel":{"key":"6edf1d275d69c49bbb84685570d1d355","piece":{"message":{"type":"text","text":{"body":"Reply after 1","preview_url":false}},"written_at":1800000002},"run_id":"6dfdfcadb81f2a74634fe340341618b4","target":"+447700900456"},"question":null}');
INSERT INTO "chloe_items" VALUES(12,'send:crisp:session_00000000-0000-4000-8000-000000000002','piece','ac46cde1753018fc3ac6299084781f4b','crisp:session_00000000-0000-4000-8000-000000000002',1800000002.0,1800000002.0,0,1,'{"exchange":null,"parcel":{"key":"af3a1da388172d43e33ab27ae0cbd667","piece":{"type":"text","content":"Reply after 1"},"run_id":"ac46cde1753018fc3ac6299084781f4b","target":"session_00000000-0000-4000-8000-000000000002"},"question":null}');
INSERT INTO "chloe_items" VALUES(14,'send:email:second@example.com:d667d610f376817e24c9','piece','f35468554d7bac2a7ebb8d25699ca2e0','email:second@example.com',1800000002.0,1800000002.0,0,1,'{"exchange":null,"parcel":{"key":"69704780f15c34716d0e058731770c4e","piece":{"text":"Reply after 1","html":"<p>Reply after 1</p>\n","files":[],"thread":{"subject":"Hello","references":["<bc2b88bbcca91c4b3a2ab955@example.com>"],"tagged":false}},"run_id":"f35468554d7bac2a7ebb8d25699ca2e0","target":"second@example.com:d667d610f376817e24c9"},"question":null}');
INSERT INTO "chloe_items" VALUES(15,'turn:slack:D0CAROL','message','0a43a97e4f4863040b91b4646e391a2f','slack:U0CAROL',1800000002.0,1800000002.0,0,0,'{"addressed":false,"album":null,"arrived":null,"chat":"D0CAROL","chat_title":null,"context":{"platform":"Slack","chat_type":"direct message"},"details":{"channel_type":"im","channel_id":"D0CAROL","user_id":"U0CAROL","team_id":"T0CHLOE","sender_team_id":"T0CHLOE","ts":"1800000002.000000","thread_ts":null,"reaction":null},"files":[],"follows":false,"id":"EvC6D517776453","invocation":null,"key":"D0CAROL:1800000002.000000","kind":"message","member":true,"message_id":"1800000002.000000","model":null,"principal":null,"private":true,"raw":{"type":"event_callback","token":"fake-verification-token","team_id":"T0CHLOE","event_id":"EvC6D517776453","event_time":1800000002,"event":{"type":"message","ts":"1800000002.000000","user":"U0CAROL","text":"And this?","channel":"D0CAROL","team":"T0CHLOE","channel_type":"im"},"authorizations":[{"team_id":"T0CHLOE","user_id":"U0CHLOEBOT","is_bot":true}],"is_ext_shared_channel":false},"remembered":true,"reply_to":null,"sender":{"aliases":[],"id":"U0CAROL","name":"U0CAROL"},"source":"slack","text":"And this?","thread":""}');
INSERT INTO "chloe_items" VALUES(16,'turn:telegram:5000000003','message','6f2d5044b3b7136310c7c75374d4d649','telegram:5000000003',1800000002.0,1800000003.0,0,0,'{"addressed":false,"album":null,"arrived":null,"chat":"5000000003","chat_title":null,"context":{"chat_type":"private"},"details":{"update_type":"message","chat_type":"private","is_forum":false},"files":[],"follows":false,"id":"3","invocation":null,"key":null,"kind":"message","member":false,"message_id":"103","model":null,"principal":null,"private":true,"raw":{"update_id":3,"message":{"message_id":103,"date":1,"from":{"id":5000000003,"is_bot":false,"first_name":"Cy"},"chat":{"id":5000000003,"type":"private"},"text":"And this?","entities":[]}},"remembered":true,"reply_to":null,"sender":{"aliases":[],"id":"5000000003","name":"Cy"},"source":"telegram","text":"And this?","thread":""}');
INSERT INTO "chloe_items" VALUES(17,'turn:whatsapp:+447700900789','message','ac0e75442b8eb124e881277c11b2a835','whatsapp:+447700900789',1800000002.0,1800000002.0,0,0,'{"addressed":false,"album":null,"arrived":null,"chat":"+447700900789","chat_title":null,"context":{"chat_type":"private"},"details":{"phone_number_id":"106540352242922","timestamp":1800000002,"number":"+447700900789","wa_id":"447700900789","user_id":"GB.9447700900789","type":"text"},"files":[],"follows":false,"id":"wamid.in5","invocation":null,"key":null,"kind":"message","member":false,"message_id":"wamid.in5","model":null,"principal":null,"private":true,"raw":{"object":"whatsapp_business_account","entry":[{"id":"102290129340398","changes":[{"field":"messages","value":{"metadata":{"phone_number_id":"106540352242922","display_phone_number":"15550100000"},"contacts":[{"wa_id":"447700900789","user_id":"GB.9447700900789","profile":{"name":"Ada"}}],"messages":[{"id":"wamid.in5","timestamp":"1800000002","from_user_id":"GB.9447700900789","from":"447700900789","type":"text","text":{"body":"And this?"}}]}}]}]},"remembered":true,"reply_to":null,"sender":{"aliases":["GB.9447700900789"],"id":"+447700900789","name":"Ada"},"source":"whatsapp","text":"And this?","thread":""}');
INSERT INTO "chloe_items" VALUES(18,'turn:crisp:session_00000000-0000-4000-8000-000000000003','message','9b46da9c45d590ae4b71260ba07fa7f7','crisp:session_00000000-0000-4000-8000-000000000003',1800000002.0,1800000002.0,0,0,'{"addressed":false,"album":null,"arrived":null,"chat":"session_00000000-0000-4000-8000-000000000003","chat_title":null,"context":null,"details":{"website_id":"8c842203-0000-4000-8000-000000000000","session_id":"session_00000000-0000-4000-8000-000000000003","timestamp":1800000002003},"files":[],"follows":false,"id":"session_00000000-0000-4000-8000-000000000003:message:send:180000000200200","invocation":null,"key":null,"kind":"message","member":false,"message_id":"180000000200200","model":null,"principal":null,"private":true,"raw":{"website_id":"8c842203-0000-4000-8000-000000000000","event":"message:send","data":{"website_id":"8c842203-0000-4000-8000-000000000000","session_id":"session_00000000-0000-4000-8000-000000000003","origin":"chat","fingerprint":180000000200200,"timestamp":1800000002002,"from":"user","user":{"user_id":"session_00000000-0000-4000-8000-000000000003","nickname":"Ada"},"type":"text","content":"And this?"},"timestamp":1800000002003},"remembered":true,"reply_to":null,"sender":{"aliases":[],"id":"session_00000000-0000-4000-8000-000000000003","name":"Ada"},"source":"crisp","text":"And this?","thread":""}');
INSERT INTO "chloe_items" VALUES(19,'turn:email:third@example.org:f7995ebfe92a27d0cb81','message','9d02e9d500c6afde6493cf77647e4848','email:third@example.org',1800000002.0,1800000002.0,0,0,'{"addressed":false,"album":null,"arrived":null,"chat":"third@example.org","chat_title":null,"context":{"subject":"Hello"},"details":{"subject":"Hello","references":["<47dcc87e1e4367507fc6db42@example.com>"],"recipient":"agent@example.net","date":1800000002},"files":[],"follows":false,"id":"171f1e0092230779bdf6ce65b73dff3d0c4366cc47735debfeb5075a505ba72c","invocation":null,"key":null,"kind":"message","member":false,"message_id":"<47dcc87e1e4367507fc6db42@example.com>","model":null,"principal":null,"private":true,"raw":{"from":"third@example.org","subject":"Hello","full_text":"And this?"},"remembered":true,"reply_to":null,"sender":{"aliases":[],"id":"third@example.org","name":""},"source":"email","text":"And this?","thread":"f7995ebfe92a27d0cb81"}');
CREATE TABLE chloe_lanes (
    name TEXT PRIMARY KEY,
    pool TEXT NOT NULL,
    size INTEGER NOT NULL DEFAULT 0,
    due DOUBLE PRECISION NOT NULL DEFAULT 0,
    token TEXT,
    interrupted INTEGER NOT NULL DEFAULT 0,
    cancelled BIGINT NOT NULL DEFAULT 0
) WITHOUT ROWID;
INSERT INTO "chloe_lanes" VALUES('send:crisp:session_00000000-0000-4000-8000-000000000002','send:crisp',1,1800000002.5,NULL,0,0);
INSERT INTO "chloe_lanes" VALUES('send:email:second@example.com:d667d610f376817e24c9','send:email',1,1800000002.5,NULL,0,0);
INSERT INTO "chloe_lanes" VALUES('send:slack:C0REFUNDS','send:slack',1,1800000003.0,NULL,0,0);
INSERT INTO "chloe_lanes" VALUES('send:slack:D0ALICE','send:slack',1,1800000003.0,NULL,0,0);
INSERT INTO "chloe_lanes" VALUES('send:slack:D0BOB','send:slack',1,1800000003.0,NULL,0,0);
INSERT INTO "chloe_lanes" VALUES('send:telegram:5000000002','send:telegram',1,1800000003.0,NULL,0,0);
INSERT INTO "chloe_lanes" VALUES('send:whatsapp:+447700900456','send:whatsapp',1,1800000003.0,NULL,0,0);
INSERT INTO "chloe_lanes" VALUES('timer:slack:d010a0734436ed79dc0e60ae','timer:slack',1,1800604801.0,NULL,0,0);
INSERT INTO "chloe_lanes" VALUES('turn:crisp:session_00000000-0000-4000-8000-000000000003','turn:crisp',1,1800000002.0,NULL,0,0);
INSERT INTO "chloe_lanes" VALUES('turn:email:third@example.org:f7995ebfe92a27d0cb81','turn:email',1,1800000002.0,NULL,0,0);
INSERT INTO "chloe_lanes" VALUES('turn:slack:D0CAROL','turn:slack',1,1800000002.0,NULL,0,0);
INSERT INTO "chloe_lanes" VALUES('turn:telegram:5000000003','turn:telegram',1,1800000003.0,NULL,0,0);
INSERT INTO "chloe_lanes" VALUES('turn:whatsapp:+447700900789','turn:whatsapp',1,1800000002.0,NULL,0,0);
CREATE TABLE chloe_questions (
    id TEXT PRIMARY KEY,
    run_id TEXT NOT NULL,
    person TEXT NOT NULL,
    asked_at TEXT  NOT NULL,
    state TEXT NOT NULL DEFAULT 'waiting',
    message_id TEXT NOT NULL DEFAULT '',
    at DOUBLE PRECISION NOT NULL,
    deadline DOUBLE PRECISION NOT NULL,
    expires DOUBLE PRECISION NOT NULL,
    question TEXT NOT NULL,
    prompt TEXT,
    verdict TEXT
);
INSERT INTO "chloe_questions" VALUES('d010a0734436ed79dc0e60ae','dff6daa255128b43602ff854bf892ee7','slack:U0ALICE','slack:C0REFUNDS','waiting','',1800000001.0,1800604801.0,1.0e+15,'{"address":"slack:D0ALICE","approval":true,"arguments":{"order_id":"A-1"},"asked_at":"slack:C0REFUNDS","by":["slack:U0BOB"],"deadline":1800604801.0,"id":"d010a0734436ed79dc0e60ae","kind":"yes_no","labels":["Approve","Deny"],"moved_to":null,"pattern":"","policy":null,"prompt":"U0ALICE (slack:U0ALICE) asks to run `refund` with:\n```json\n{\n  \"order_id\": \"A-1\"\n}\n```","requester":"slack:U0ALICE","run_id":"dff6daa255128b43602ff854bf892ee7","tool":"refund"}',NULL,NULL);
CREATE TABLE chloe_receipts (
    run_id TEXT  PRIMARY KEY,
    address TEXT  NOT NULL,
    person TEXT NOT NULL,
    kind TEXT NOT NULL,
    message_key TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    expires DOUBLE PRECISION NOT NULL,
    private INTEGER NOT NULL,
    copies INTEGER NOT NULL DEFAULT 1,
    granted INTEGER NOT NULL DEFAULT 0,
    handled TEXT
);
INSERT INTO "chloe_receipts" VALUES('0a6490494c97d915a8469592b306e4bd','slack:D0ALICE','slack:U0ALICE','message','D0ALICE:1800000000.000000',1800000000.0,1802592000.0,1,1,1,'{"buttons":[],"cost":null,"files":[],"job":null,"outcome":"answered","run_id":"0a6490494c97d915a8469592b306e4bd","steps":1,"text":"","tools":[]}');
INSERT INTO "chloe_receipts" VALUES('265da117908332afce2784baadd2b0a9','telegram:5000000001','telegram:5000000001','message','',1800000000.0,1802592000.0,1,1,1,'{"buttons":[],"cost":null,"files":[],"job":null,"outcome":"answered","run_id":"265da117908332afce2784baadd2b0a9","steps":1,"text":"","tools":[]}');
INSERT INTO "chloe_receipts" VALUES('0be265dc94c2a0674093703869ae2c96','whatsapp:+447700900123','whatsapp:+447700900123','message','',1800000001.0,1802592001.0,1,1,1,'{"buttons":[],"cost":null,"files":[],"job":null,"outcome":"answered","run_id":"0be265dc94c2a0674093703869ae2c96","steps":1,"text":"","tools":[]}');
INSERT INTO "chloe_receipts" VALUES('81da70cab3c4808986b1dce36b1b9b8d','crisp:session_00000000-0000-4000-8000-000000000001','crisp:session_00000000-0000-4000-8000-000000000001','message','',1800000001.0,1802592001.0,1,1,1,'{"buttons":[],"cost":null,"files":[],"job":null,"outcome":"answered","run_id":"81da70cab3c4808986b1dce36b1b9b8d","steps":1,"text":"","tools":[]}');
INSERT INTO "chloe_receipts" VALUES('d23e716ea9e721623cb7466e422951f0','email:first@example.com:002478c5729008ce40f8','email:first@example.com','message','',1800000001.0,1802592001.0,1,1,1,'{"buttons":[],"cost":null,"files":[],"job":null,"outcome":"answered","run_id":"d23e716ea9e721623cb7466e422951f0","steps":1,"text":"","tools":[]}');
INSERT INTO "chloe_receipts" VALUES('dff6daa255128b43602ff854bf892ee7','slack:D0ALICE','slack:U0ALICE','message','D0ALICE:1800000001.000000',1800000001.0,1802592001.0,1,1,1,'{"buttons":[],"cost":null,"files":[],"job":null,"outcome":"waiting","run_id":"dff6daa255128b43602ff854bf892ee7","steps":1,"text":"","tools":["refund"]}');
INSERT INTO "chloe_receipts" VALUES('e1d5613f66e5b54aba386cc0c085d063','slack:D0BOB','slack:U0BOB','message','D0BOB:1800000001.000001',1800000001.0,1802592001.0,1,1,1,'{"buttons":[],"cost":null,"files":[],"job":null,"outcome":"answered","run_id":"e1d5613f66e5b54aba386cc0c085d063","steps":1,"text":"","tools":[]}');
INSERT INTO "chloe_receipts" VALUES('9e7e172d35c9928dba1f0e71ba55d7dc','telegram:5000000002','telegram:5000000002','message','',1800000001.0,1802592001.0,1,1,1,'{"buttons":[],"cost":null,"files":[],"job":null,"outcome":"answered","run_id":"9e7e172d35c9928dba1f0e71ba55d7dc","steps":1,"text":"","tools":[]}');
INSERT INTO "chloe_receipts" VALUES('6dfdfcadb81f2a74634fe340341618b4','whatsapp:+447700900456','whatsapp:+447700900456','message','',1800000002.0,1802592002.0,1,1,1,'{"buttons":[],"cost":null,"files":[],"job":null,"outcome":"answered","run_id":"6dfdfcadb81f2a74634fe340341618b4","steps":1,"text":"","tools":[]}');
INSERT INTO "chloe_receipts" VALUES('ac46cde1753018fc3ac6299084781f4b','crisp:session_00000000-0000-4000-8000-000000000002','crisp:session_00000000-0000-4000-8000-000000000002','message','',1800000002.0,1802592002.0,1,1,1,'{"buttons":[],"cost":null,"files":[],"job":null,"outcome":"answered","run_id":"ac46cde1753018fc3ac6299084781f4b","steps":1,"text":"","tools":[]}');
INSERT INTO "chloe_receipts" VALUES('f35468554d7bac2a7ebb8d25699ca2e0','email:second@example.com:d667d610f376817e24c9','email:second@example.com','message','',1800000002.0,1802592002.0,1,1,1,'{"buttons":[],"cost":null,"files":[],"job":null,"outcome":"answered","run_id":"f35468554d7bac2a7ebb8d25699ca2e0","steps":1,"text":"","tools":[]}');
INSERT INTO "chloe_receipts" VALUES('0a43a97e4f4863040b91b4646e391a2f','slack:D0CAROL','slack:U0CAROL','message','D0CAROL:1800000002.000000',1800000002.0,1802592002.0,1,1,0,NULL);
INSERT INTO "chloe_receipts" VALUES('6f2d5044b3b7136310c7c75374d4d649','telegram:5000000003','telegram:5000000003','message','',1800000002.0,1802592002.0,1,1,0,NULL);
INSERT INTO "chloe_receipts" VALUES('ac0e75442b8eb124e881277c11b2a835','whatsapp:+447700900789','whatsapp:+447700900789','message','',1800000002.0,1802592002.0,1,1,0,NULL);
INSERT INTO "chloe_receipts" VALUES('9b46da9c45d590ae4b71260ba07fa7f7','crisp:session_00000000-0000-4000-8000-000000000003','crisp:session_00000000-0000-4000-8000-000000000003','message','',1800000002.0,1802592002.0,1,1,0,NULL);
INSERT INTO "chloe_receipts" VALUES('9d02e9d500c6afde6493cf77647e4848','email:third@example.org:f7995ebfe92a27d0cb81','email:third@example.org','message','',1800000002.0,1802592002.0,1,1,0,NULL);
CREATE TABLE chloe_usage (
    bucket TEXT  NOT NULL,
    expires DOUBLE PRECISION NOT NULL,
    uses BIGINT NOT NULL,
    dollars DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (bucket, expires)
) WITHOUT ROWID;
INSERT INTO "chloe_usage" VALUES('count:crisp:received.message',1800087000.0,3,0.0);
INSERT INTO "chloe_usage" VALUES('count:email:received.message',1800087000.0,3,0.0);
INSERT INTO "chloe_usage" VALUES('count:slack:received.message',1800086400.0,1,0.0);
INSERT INTO "chloe_usage" VALUES('count:slack:received.message',1800087000.0,3,0.0);
INSERT INTO "chloe_usage" VALUES('count:telegram:received.message',1800087000.0,3,0.0);
INSERT INTO "chloe_usage" VALUES('count:whatsapp:received.message',1800087000.0,3,0.0);
CREATE TABLE chloe_versions (version INTEGER, oldest_reader INTEGER);
INSERT INTO "chloe_versions" VALUES(1,1);
CREATE INDEX chloe_lanes_due ON chloe_lanes (pool, due);
CREATE INDEX chloe_items_lane ON chloe_items (lane, id);
CREATE INDEX chloe_receipts_address ON chloe_receipts (address, message_key);
CREATE INDEX chloe_receipts_expires ON chloe_receipts (expires);
CREATE INDEX chloe_history_address ON chloe_history (address, id);
CREATE INDEX chloe_history_expires ON chloe_history (expires);
CREATE INDEX chloe_facts_expires ON chloe_facts (expires);
CREATE INDEX chloe_questions_asked_at ON chloe_questions (asked_at, state, message_id);
CREATE INDEX chloe_questions_run ON chloe_questions (run_id);
CREATE INDEX chloe_questions_expires ON chloe_questions (expires);
CREATE INDEX chloe_usage_expires ON chloe_usage (expires);
CREATE INDEX chloe_failures_run ON chloe_failures (run_id);
CREATE INDEX chloe_failures_expires ON chloe_failures (expires)
;
COMMIT;
