import { z } from "zod";
import {
  Firing,
  ListedSchedule,
  NewSchedule,
  ScheduleChange,
  ScheduleDetails,
  TriggerInput,
  TriggerPreview,
} from "../schedules.ts";
import { Done, type Endpoint } from "./endpoint.ts";

const params = z.object({ scheduleId: z.string() });
const path = "/api/schedules/:scheduleId";

export const scheduleEndpoints = {
  listSchedules: { method: "GET", path: "/api/schedules", summary: "The schedules", reply: z.array(ListedSchedule) },
  addSchedule: {
    method: "POST",
    path: "/api/schedules",
    summary: "Add a schedule",
    body: NewSchedule,
    reply: ScheduleDetails,
  },
  previewTrigger: {
    method: "POST",
    path: "/api/trigger-preview",
    summary: "How a trigger is understood, and when it would fire. Nothing is stored",
    body: TriggerInput,
    reply: TriggerPreview,
  },
  getSchedule: { method: "GET", path, summary: "A schedule with its history", params, reply: ScheduleDetails },
  changeSchedule: {
    method: "PATCH",
    path,
    summary: "Pause, resume or edit a schedule. What is left out stays as it is",
    params,
    body: ScheduleChange,
    reply: ScheduleDetails,
  },
  removeSchedule: { method: "DELETE", path, summary: "Remove a schedule. Its conversations stay", params, reply: Done },
  runSchedule: {
    method: "POST",
    path: `${path}/run`,
    summary: "Run it now, also if it is paused",
    params,
    reply: Firing,
  },
} as const satisfies Record<string, Endpoint>;
