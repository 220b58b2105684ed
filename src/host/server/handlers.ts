import type { Api, EndpointName, RequestOf } from "../../protocol/api.ts";
import { findInFolder } from "../conversations/browse.ts";
import type { Host } from "../host.ts";
import { listFolders, resolveFolder } from "../sandbox/boundary/folders.ts";
import { listMemories, saveMemory } from "../tools/memory/files.ts";
import { describeTools } from "../tools/registry.ts";
import { PreviewKeys } from "./preview-keys.ts";

/** `window` is that of the terminal which asks, if it has set a caller. */
type Handlers = { [Name in EndpointName]: (request: RequestOf<Name>, window?: string) => ReturnType<Api[Name]> };

/** What answers each endpoint. A request has been checked against its schemas before it comes here. */
export function createHandlers(host: Host, previewKeys: PreviewKeys = new PreviewKeys()): Handlers {
  const { browse, conversations, diagnostics, effects, extensions, home, jobs, mcp } = host;
  const { models, rewinds, skills, spending, traces, trust, uploads, usage } = host;

  return {
    getStatus: () => host.status(),
    listFolders: ({ query }) => listFolders(home, query.path),
    getAssistants: () => host.assistants.read(),
    saveAssistants: async ({ body }) => {
      await skills.checkAssistants(body);
      return host.assistants.save(body);
    },
    listAssistantSkills: () => skills.anywhere(),
    getGeneral: () => host.general.read(),
    saveGeneral: ({ body }) => host.general.save(body),
    getAgents: () => host.agents.read(),
    saveAgents: ({ body }) => host.agents.save(body),
    listUses: () => host.uses(),
    startTour: ({ query }) => host.startTour(query.language),

    listProviders: () => models.setup.listProviders(),
    discoverModels: ({ body }) => models.setup.discoverModels(body),
    saveRoute: ({ params, body }) => models.setup.saveRoute(params.routeId, body),
    removeRoute: ({ params }) => done(models.setup.removeRoute(params.routeId)),
    testRoute: ({ params, body }) => models.setup.testRoute(params.routeId, body.model, describeTools),
    addAccount: ({ params, body }) => models.setup.addAccount(params.routeId, body),
    orderAccounts: ({ params, body }) => models.setup.orderAccounts(params.routeId, body.labels),
    removeAccount: ({ params }) => models.setup.removeAccount(params.routeId, params.label),
    getModelDefaults: () => models.setup.getDefaults(),
    saveModelDefaults: ({ body }) => models.setup.saveDefaults(body),

    listConversations: ({ query: { before, workspace, limit = Number.MAX_SAFE_INTEGER } }) =>
      workspace === undefined ? conversations.page({ before, limit }) : conversations.list({ workspace, limit }),
    setCaller: ({ params, body: { window, ...caller } }) => done(host.setCaller(params.conversationId, window, caller)),
    createConversation: ({ body }, window) => conversations.create(body, window),
    getConversation: ({ params, query }) => conversations.snapshot(params.conversationId, query),
    changeConversation: ({ params, body }) => conversations.change(params.conversationId, body),
    deleteConversation: ({ params }) => done(conversations.remove(params.conversationId)),
    sendMessage: ({ params, body }, window) => done(conversations.send(params.conversationId, body, window)),
    unqueueMessage: ({ params }) => done(conversations.unqueue(params.conversationId, params.queuedId)),
    sendQueued: ({ params }) => done(conversations.sendQueued(params.conversationId, params.queuedId)),
    changeQueued: ({ params, body }) => done(conversations.changeQueued(params.conversationId, params.queuedId, body)),
    runShell: ({ params, body }, window) => done(conversations.runShell(params.conversationId, body, window)),
    compact: ({ params, body }, window) =>
      done(conversations.compact(params.conversationId, body.instructions, window)),
    listJunctions: ({ params }) => conversations.junctions(params.conversationId),
    switchBranch: ({ params, body }, window) => done(conversations.switchBranch(params.conversationId, body, window)),
    stopRun: ({ params }) => done(conversations.stop(params.conversationId)),
    approvePlan: ({ params, body }, window) => done(conversations.approvePlan(params.conversationId, body, window)),
    rejectAnswer: ({ params, body }, window) =>
      done(conversations.rejectAnswer(params.conversationId, body.problem, window)),
    continueRun: ({ params }, window) => done(conversations.resume(params.conversationId, window)),

    listInbox: () => host.inbox.listLatest(),
    answerInbox: async ({ params, body }) => ({ taken: await host.inbox.answer(params.itemId, body.text) }),
    dismissInbox: ({ body }) => done(host.inbox.dismiss(body.ids)),
    getReceipt: ({ params, query }) => conversations.receipt(params.conversationId, query.turn),

    listChannels: async () => (await host.channels()).list(),
    addChannel: async ({ body }) => (await host.channels()).add(body),
    changeChannel: async ({ params, body }) => (await host.channels()).change(params.channel, body),
    pairChannel: async ({ params }) => (await host.channels()).pair(params.channel),
    testChannel: async ({ params }) => (await host.channels()).test(params.channel),
    removeChannel: async ({ params }) => done((await host.channels()).remove(params.channel)),
    listSchedules: async () => (await host.schedules()).list(),
    addSchedule: async ({ body }) => (await host.schedules()).add(body),
    previewTrigger: async ({ body }) => (await host.schedules()).preview(body),
    getSchedule: async ({ params }) => (await host.schedules()).details(params.scheduleId),
    changeSchedule: async ({ params, body }) => (await host.schedules()).change(params.scheduleId, body),
    removeSchedule: async ({ params }) => done((await host.schedules()).remove(params.scheduleId)),
    runSchedule: async ({ params }) => (await host.schedules()).runNow(params.scheduleId),

    answerApproval: ({ params, body }) => done(host.answer(params.conversationId, params.approvalId, body)),
    getPermissions: () => host.permissions.read(),
    savePermissions: ({ body }) => host.permissions.save(body),
    listGrants: () => host.grants.list(),
    addGrant: ({ body }) => host.grants.add(body),
    revokeGrant: ({ params }) => done(host.grants.revoke(params.grantId)),
    listEffects: ({ query }) => effects.list(query),
    resolveEffect: ({ params, body }) => done(effects.resolve(params.operationId, body)),
    restoreAlert: ({ params }) => done(effects.restoreAlert(params.operationId)),
    getAudit: ({ params }) => effects.audit(params.conversationId),
    listHosts: ({ params }) => effects.hosts(params.conversationId),
    listJobs: ({ params }) => jobs.list(params.conversationId),
    readJob: async ({ params }) => ({ output: await jobs.read(params.conversationId, params.jobId) }),
    stopJob: ({ params }) => done(jobs.stop(params.conversationId, params.jobId)),

    getFileDiff: ({ params, query }) => rewinds.diff(params.conversationId, params.runId, query.path),
    listRewinds: ({ params }) => rewinds.list(params.conversationId),
    previewRewind: ({ params, body }) => rewinds.preview(params.conversationId, body),
    rewind: ({ params, body }) => rewinds.rewind(params.conversationId, body),

    listDrafts: async ({ query }) => (await host.drafts()).list(query.folder),
    startComparison: async ({ body }) =>
      (await import("../conversations/drafts/comparisons.ts")).startComparison(host, body),
    getDraft: async ({ params }) => (await host.drafts()).review(params.conversationId),
    getDraftDiff: async ({ params, query }) =>
      (await host.drafts()).diff(params.conversationId, query.path, query.fingerprint),
    getDraftPatch: async ({ params, query }) =>
      (await host.drafts()).patch(params.conversationId, query.binary !== "named"),
    getDraftDiffs: async ({ params }) => (await host.drafts()).diffs(params.conversationId),
    applyDraft: async ({ params, body }) => (await host.drafts()).apply(params.conversationId, body),
    undoApply: async ({ params }) => (await host.drafts()).undo(params.conversationId),
    branchDraft: async ({ params, body }) => (await host.drafts()).branch(params.conversationId, body.name),
    commentOnDraft: async ({ params, body }, window) =>
      done((await host.drafts()).comment(params.conversationId, body, window)),
    resolveDraft: async ({ params }, window) => done((await host.drafts()).resolve(params.conversationId, window)),
    discardDraft: async ({ params }) => done((await host.drafts()).discard(params.conversationId)),

    upload: ({ params, query, body }) => uploads.add(params.conversationId, { name: query.name, ...body }),
    removeUpload: ({ params, query }) => done(uploads.remove(params.conversationId, query.path)),
    findFiles: ({ params, query }) => browse(params.conversationId).find(query),
    findFilesInFolder: ({ query }) => findInFolder(home, query.folder, query),
    listFileRoots: ({ params }) => browse(params.conversationId).roots(),
    listFiles: ({ params, query }) => browse(params.conversationId).list(query.path),
    getFileFacts: ({ params, query }) => browse(params.conversationId).facts(query.path),
    lookUpFile: ({ params, query }) => browse(params.conversationId).lookUp(query.path),
    getFileText: ({ params, query }) => browse(params.conversationId).text(query.path),
    getFilePages: ({ params, query }) => browse(params.conversationId).pages(query.path),
    getFileBytes: ({ params, query }) => browse(params.conversationId).bytes(query.path, query.limit),
    openPreview({ params }) {
      // Refuses a conversation that does not exist.
      browse(params.conversationId);
      return { key: previewKeys.open(params.conversationId) };
    },
    closePreview: ({ params }) => done(previewKeys.close(params.key)),

    listDiagnostics: ({ query }) => diagnostics.list(query.conversationId),
    runDoctor: () => diagnostics.runDoctor(),
    makeSupportBundle: () => diagnostics.makeBundle(),

    getUsage: ({ query }) => usage.report(query.days),
    getConversationUsage: ({ params }) => usage.ofConversation(params.conversationId),
    getSpending: () => spending.read(),
    saveSpending: ({ body }) => spending.save(body),
    getBudget: ({ params }) => usage.budgetOf(params.conversationId),
    renewBudget: ({ params }) => done(usage.renew(params.conversationId)),

    listTraces: ({ params }) => traces.list(params.conversationId),
    getTrace: ({ params }) => traces.get(params.runId),
    getRunProblems: ({ params }) => traces.problems(params.runId),
    findTrace: ({ params }) => traces.find(params.id),
    getCapture: () => traces.capture.state(),
    setCapture: ({ body }) => traces.capture.set(body.hours),

    listSubagents: ({ params }) => host.teams.subagentsOf(params.conversationId),
    listSubagentTypes: ({ query }) => host.teams.types(query.folder),

    listSkills: ({ query }) => skills.list(query.folder),
    listSkillCommands: ({ query }) => skills.commands(query.folder),
    switchSkill: ({ body }) => done(skills.switch(body.path, body.on)),
    addSkills: async ({ body }) => (await host.installer()).addSkills(body),
    uploadSkills: async ({ query: { name, replace }, body: { stream } }) =>
      (await host.installer()).addSkills({ source: { name, stream }, replace: replace === "true" }),
    removeSkill: async ({ query }) => done((await host.installer()).removeSkill(query.name)),
    getTrust: ({ query }) => trust.offer(query.folder),
    answerTrust: ({ body }) => done(trust.answer(body)),
    revokeTrust: ({ query }) => done(trust.revoke(query.folder)),
    listTrust: () => trust.list(),

    listMcpServers: async ({ query }) => (await mcp()).list(query),
    listMcpPrompts: async ({ query }) => (await mcp()).prompts(query.workspace),
    addMcpServers: async ({ body }) => done((await mcp()).add(body.json)),
    changeMcpServer: async ({ params, body }) => done((await mcp()).change(params.name, body)),
    renameMcpServer: async ({ params, body }) => done(await host.renameMcpServer(params.name, body.name)),
    removeMcpServer: async ({ params }) => done((await mcp()).remove(params.name)),
    restartMcpServer: async ({ params, body }) => done((await mcp()).restart(params.name, body.workspace)),
    async signInToMcpServer({ params, body }) {
      const { url } = await (await mcp()).signIn(params.name, body.workspace);
      return { url };
    },
    signOutOfMcpServer: async ({ params, body }) => done((await mcp()).signOut(params.name, body.workspace)),

    listMemory: async ({ query }) => listMemories(home, query.folder && (await resolveFolder(home, query.folder))),
    saveMemory: async ({ body }) =>
      saveMemory(home, { ...body, folder: body.folder && (await resolveFolder(home, body.folder)) }),
    getWebSearch: () => host.webSearch.status(),
    saveWebSearch: ({ body }) => host.webSearch.save(body),
    removeWebSearch: () => host.webSearch.remove(),
    testWebSearch: ({ body }) => host.webSearch.prepare(body.query).run(),

    search: ({ query }) => conversations.search(query),
    exportConversation: ({ params, query }) =>
      conversations.export(params.conversationId, query.format, query.language),
    importConversation: ({ body }) => conversations.import(body),
    forkConversation: ({ params, body }) => conversations.fork(params.conversationId, body),

    listExtensions: ({ query }) => extensions.list(query.workspace),
    addExtension: async ({ body }) => (await host.installer()).addExtension(body),
    removeExtension: async ({ query }) => done((await host.installer()).removeExtension(query.name)),
    configureExtension: ({ body }) => done(extensions.configure(body.key, body.config, body.base)),
    reloadExtensions: () => done(extensions.reload()),
    answerDialog: ({ params, body }) => done(host.answerDialog(params.conversationId, params.dialogId, body.answer)),
  };
}

async function done(work: unknown): Promise<Record<string, never>> {
  await work;
  return {};
}
